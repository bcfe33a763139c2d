//! The types that can be asked for.

use crate::assets::{Mesh, MeshSettings, Model, ModelSettings, Texture, TextureSettings};
use crate::identity::Key;
use crate::loader::Request;

/// A type that [`Resources::load`](crate::Resources::load) can give: [`Texture`], [`Mesh`] or [`Model`].
pub trait AssetType: 'static {
    /// What can be set for a load of this type.
    type Settings: Default;

    #[doc(hidden)]
    fn request(key: Key, settings: Self::Settings) -> Sealed;
}

/// Nobody outside can make one, or so implement [`AssetType`].
#[expect(unnameable_types, reason = "that is what seals the trait")]
pub struct Sealed(pub(super) Request);

impl std::fmt::Debug for Sealed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.key.fmt(f)
    }
}

impl AssetType for Texture {
    type Settings = TextureSettings;

    fn request(key: Key, settings: TextureSettings) -> Sealed {
        Sealed(Request::texture(key, settings))
    }
}

impl AssetType for Mesh {
    type Settings = MeshSettings;

    fn request(key: Key, settings: MeshSettings) -> Sealed {
        Sealed(Request::mesh(key, settings))
    }
}

impl AssetType for Model {
    type Settings = ModelSettings;

    fn request(key: Key, settings: ModelSettings) -> Sealed {
        Sealed(Request::model(key, settings))
    }
}
