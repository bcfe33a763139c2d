//! The host's own memory, under the same budget and the same fences.

use std::fmt;

use super::bell::News;
use super::engine::Engine;
use super::mailbox::Message;
use super::{Receipt, Resources};
use crate::budget::{self, Domain};
use crate::error::Result;
use crate::gpu::Foreign;
use crate::identity::{EntryId, Handle, Key};
use crate::loader::Order;
use crate::residency::{Event, Interest, Origin, Shape};
use crate::units::Bytes;

/// Bytes of the budget that the host uses itself, for a render target or an atlas.
///
/// [`Resources::state`] and [`Resources::wait`] say when it is granted; allocate only then. Once it is dropped, the
/// bytes return when the live frames and their submissions are done.
#[must_use = "dropping a charge gives its bytes back"]
pub struct Charge {
    handle: Handle<Charge>,
    bytes: Bytes,
    _receipt: Receipt,
}

impl Charge {
    /// The amount that was asked for.
    pub fn bytes(&self) -> Bytes {
        self.bytes
    }
}

impl From<&Charge> for Handle<Charge> {
    fn from(charge: &Charge) -> Self {
        charge.handle
    }
}

impl fmt::Debug for Charge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Charge").field(&self.bytes).finish()
    }
}

impl Engine {
    /// An entry for some memory, which the caller must hold at once. `at_once` is the answer in a host domain.
    pub(super) fn open_room(
        &mut self,
        key: Key,
        domain: Domain,
        bytes: Bytes,
        at_once: Result<Option<budget::Charge>>,
    ) -> EntryId {
        let order = Order::made::<Charge>(key, 0);
        let id = self.create(&order, Origin::Made);
        self.catalog.insert_unlisted(id, order);
        self.residency.start_open(id);
        self.residency
            .handle(Event::Opened(id, at_once.as_ref().map(|_| Shape::Room(domain, bytes)).map_err(Clone::clone)));
        match at_once {
            Ok(Some(charge)) => self.residency.grant(id, charge),
            Ok(None) => drop(self.residency.admit_now(id)),
            Err(_) => {}
        }
        id
    }
}

impl Resources {
    /// Asks for memory for the host's own use. `name` is for errors.
    ///
    /// If the room is free, it is granted at once. Otherwise streamed detail gives way, which takes a few frames or a
    /// [`wait`](Self::wait), or it fails with the numbers. In a domain other than textures and geometry, it is granted
    /// or refused at once.
    pub fn charge(&self, name: &str, domain: Domain, bytes: Bytes) -> Charge {
        let (shared, key) = (&self.shared, Key::file(name));
        let at_once = (!domain.on_device()).then(|| shared.environment.memory.charge(domain, bytes)).transpose();
        let mut engine = shared.engine.lock();
        let id = engine.open_room(key, domain, bytes, at_once);
        engine.residency.hold(id, Interest::Streamed);
        drop(engine);
        shared.mailbox.bell.ring(News::Work);
        let _receipt = shared.mailbox.receipt(Message::Released(id, Interest::Streamed));
        Charge { handle: Handle::new(shared.owner, id, 0), bytes, _receipt }
    }

    /// What the library would charge for a texture, with the padding and alignment that drivers usually add.
    pub fn texture_bytes(&self, descriptor: &wgpu::TextureDescriptor<'_>) -> Bytes {
        self.shared.environment.capabilities().rules.charge_for(descriptor)
    }

    /// Destroys a texture of the host's when the live frames and their submissions are done. Drop its [`Charge`] after
    /// this, so that the bytes return no earlier.
    pub fn retire_texture(&self, texture: wgpu::Texture) {
        self.retire(Foreign::Texture(texture));
    }

    /// The same for a buffer.
    pub fn retire_buffer(&self, buffer: wgpu::Buffer) {
        self.retire(Foreign::Buffer(buffer));
    }

    fn retire(&self, foreign: Foreign) {
        let mut engine = self.shared.engine.lock();
        let version = engine.residency.retire_foreign(None);
        engine.gpu.foreign.insert(version, foreign);
    }
}
