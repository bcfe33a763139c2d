//! The host's own memory, under the same budget and the same fences.

use std::fmt;

use resident_core::budget::Domain;
use resident_core::identity::{Handle, Key};
use resident_core::units::Bytes;
use resident_core::{Action, Interest};

use super::notifier::News;
use super::{DropGuard, Resources};
use crate::gpu::Object;
use crate::resources::mailbox::Release;

/// Bytes of the budget that the host uses itself, for a render target or an atlas.
///
/// [`Resources::state`] and [`Resources::wait`] say when it is granted; allocate only then. Once it is dropped, the
/// bytes return when the live frames and their submissions are done.
#[must_use = "dropping a charge gives its bytes back"]
pub struct Charge {
    handle: Handle<Charge>,
    bytes: Bytes,
    _guard: DropGuard,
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

impl Resources {
    /// Asks for memory for the host's own use. `name` is for errors.
    ///
    /// If the room is free, it is granted at once. Otherwise streamed detail gives way, which takes a few frames or a
    /// [`wait`](Self::wait), or it fails with the numbers. In a domain other than textures and geometry, it is granted
    /// or refused at once.
    pub fn charge(&self, name: &str, domain: Domain, bytes: Bytes) -> Charge {
        let shared = &self.shared;
        let key = Key::file(name);
        let at_once = (!domain.on_device()).then(|| shared.environment.memory.charge(domain, bytes)).transpose();
        let id = shared.edit(|engine| {
            let id = engine.entries.open_charge(key, domain, bytes, at_once);
            engine.entries.apply(Action::Hold(id, Interest::Streamed));
            id
        });
        shared.mailbox.notifier.notify(News::Work);
        let _guard = shared.mailbox.release_on_drop(Release::Asset(id, Interest::Streamed));
        Charge { handle: Handle::new(shared.owner, id, 0), bytes, _guard }
    }

    /// What the library would charge for a texture: what the driver says that it takes. On GL and in the browser, a formula stands in.
    pub fn texture_bytes(&self, descriptor: &wgpu::TextureDescriptor<'_>) -> Bytes {
        self.shared.environment.capabilities().rules.charge_for(descriptor)
    }

    /// Destroys a texture of the host's when the live frames and their submissions are done. Drop its [`Charge`] after
    /// this, so that the bytes return no earlier.
    pub fn retire_texture(&self, texture: wgpu::Texture) {
        self.retire(Object::Texture(texture));
    }

    /// Destroys a buffer of the host's when the live frames and their submissions are done.
    pub fn retire_buffer(&self, buffer: wgpu::Buffer) {
        self.retire(Object::Buffer(buffer));
    }

    fn retire(&self, foreign: Object) {
        let mut engine = self.shared.engine.lock();
        let version = engine.entries.residency.retire_foreign(None);
        engine.gpu.foreign.insert(version, foreign);
    }
}
