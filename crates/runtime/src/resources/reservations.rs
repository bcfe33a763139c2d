//! Handles that exist before their content.

use std::fmt;

use resident_core::Action;
use resident_core::identity::{Handle, Key};

use super::mailbox::Message;
use super::{Asset, Content, Receipt, Request, Resources};
use crate::loader::AssetType;

/// An asset that is [loading](crate::State::Loading) until the host [publishes](Resources::publish) its content. Requests
/// and dependencies find it by its key meanwhile.
///
/// Dropping it rolls it back: the key is free again, and for whoever else holds the asset, it has failed.
#[must_use = "dropping a reservation rolls it back"]
pub struct Reservation<T> {
    _receipt: Receipt,
    asset: Asset<T>,
}

impl<T> Reservation<T> {
    /// The handle that the asset will have.
    pub fn handle(&self) -> Handle<T> {
        self.asset.handle
    }
}

impl<T> From<&Reservation<T>> for Handle<T> {
    fn from(reservation: &Reservation<T>) -> Self {
        reservation.handle()
    }
}

impl<T> fmt::Debug for Reservation<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reservation").field(&self.asset).finish()
    }
}

impl Resources {
    /// A handle for content that the host has yet to make. It takes the key over, as [`create_now`](Self::create_now) does.
    pub fn reserve<T: AssetType>(&self, key: impl Into<Key>) -> Reservation<T> {
        let order = Request::<T>::new(key).into_parts().0.for_successor();
        let (key, fallback, shared) = (order.key.clone(), order.fallback, &self.shared);
        let (id, receipt) = self.change(|engine| {
            let (id, receipt) = engine.entries.take_key(shared, order);
            engine.entries.apply(Action::Reserve(id));
            (id, receipt)
        });
        let asset = Asset { handle: Handle::new(shared.owner, id, fallback), key, receipt };
        Reservation { _receipt: shared.mailbox.receipt(Message::Unreserved(id)), asset }
    }

    /// Gives a reservation its content, as [`create`](Self::create) would. One from another manager is rolled back.
    pub fn publish<C: Content>(&self, reservation: Reservation<C::Asset>, content: C) -> Asset<C::Asset> {
        let (id, made) = (self.entry(&reservation), content.open(self));
        self.change(|engine| {
            engine
                .entries
                .registry()
                .is_reserved(id)
                .then(|| super::opening::open_made(&self.shared, &mut engine.entries, id, made))
        });
        reservation.asset
    }
}
