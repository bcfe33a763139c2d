//! Handles that exist before their content.

use std::fmt;

use resident_core::Action;
use resident_core::identity::{Handle, Key};

use super::mailbox::Message;
use super::{Asset, Content, DropGuard, Request, Resources};
use crate::jobs::AssetType;

/// An asset that is [loading](crate::State::Loading) until the host [publishes](Resources::publish) its content. Requests
/// and dependencies find it by its key meanwhile.
///
/// Dropping it rolls it back: the key is free again, and for whoever else holds the asset, it has failed.
#[must_use = "dropping a reservation rolls it back"]
pub struct Reservation<T> {
    _guard: DropGuard,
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
        let request = Request::<T>::new(key).into_parts().0.for_revision();
        let key = request.key.clone();
        let fallback = request.fallback;
        let shared = &self.shared;
        let (id, guard) = self.change(|engine| {
            let (id, guard) = engine.entries.take_key(shared, request);
            engine.entries.apply(Action::Reserve(id));
            (id, guard)
        });
        let asset = Asset { handle: Handle::new(shared.owner, id, fallback), key, guard };
        Reservation { _guard: shared.mailbox.post_on_drop(Message::Unreserved(id)), asset }
    }

    /// Gives a reservation its content, as [`create`](Self::create) would. One from another manager is rolled back.
    pub fn publish<C: Content>(&self, reservation: Reservation<C::Asset>, content: C) -> Asset<C::Asset> {
        let id = self.entry(&reservation);
        let made = content.open(self);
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
