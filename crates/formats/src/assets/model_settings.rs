//! What can be set for the load of a mesh or a model.

use std::sync::Arc;

use super::{Mips, Residence, Role, TextureSettings, VertexLayout};

/// How a mesh is loaded. It converts from a [`Residence`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct MeshSettings {
    #[doc(hidden)]
    pub residence: Residence,
    #[doc(hidden)]
    pub keeps_only_proxy: bool,
    #[doc(hidden)]
    pub has_tiles: Option<bool>,
    /// `None` for the manager's.
    #[doc(hidden)]
    pub layout: Option<Arc<VertexLayout>>,
}

impl MeshSettings {
    /// For geometry that the host keeps in its own buffers. Nothing goes to the GPU, and only what demand needs stays on the host: about
    /// 13 bytes for each triangle. It can be placed as any mesh can.
    pub fn only_proxy() -> Self {
        Self { residence: Residence::Host, keeps_only_proxy: true, ..Self::default() }
    }

    /// Converts it to this layout in place of the manager's, whose buffer usages and arenas it still has.
    /// [`MeshRef::layout`](struct.MeshRef.html#method.layout) says which one a mesh has. A fallback has the manager's.
    #[must_use]
    pub fn vertex_layout(mut self, layout: VertexLayout) -> Self {
        self.layout = Some(Arc::new(layout));
        self
    }

    /// Says whether it is drawn with [tiled](TextureSettings::tiled) textures. Its proxy then keeps its texture coordinates, in 24 bytes
    /// for each triangle, so that only the tiles which are seen are loaded. That is so anyway for a mesh of up to 64 triangles, and by
    /// default for those of a model whose textures may be tiled.
    #[must_use]
    pub fn with_tiles(mut self, has_tiles: bool) -> Self {
        self.has_tiles = Some(has_tiles);
        self
    }

    /// Where it is kept.
    pub fn wanted_residence(&self) -> Residence {
        self.residence
    }
}

impl From<Residence> for MeshSettings {
    fn from(residence: Residence) -> Self {
        Self { residence, ..Self::default() }
    }
}

/// How a model's parts are loaded. Two loads of a model share the parts for which their settings agree.
///
/// ```
/// # mod resident { pub use {resident_formats::assets::*, wgpu}; }
/// # use resident::*;
/// // For `Resources::load_with` or `stream_with`.
/// let simply_lit = ModelSettings::default().only_roles([Role::BaseColor, Role::Normal]);
/// let for_collision = ModelSettings::default().meshes(Residence::Host).without_textures();
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct ModelSettings {
    meshes: MeshSettings,
    /// Newest first.
    textures: Vec<TextureSettings>,
    /// `None` for all.
    roles: Option<Vec<Role>>,
    without_extension_textures: bool,
    #[doc(hidden)]
    pub always_uses_mips: bool,
    #[doc(hidden)]
    pub keeps_deformed_meshes: bool,
    variant: Option<String>,
}

impl ModelSettings {
    /// The settings of its meshes.
    pub fn meshes(mut self, settings: impl Into<MeshSettings>) -> Self {
        let settings = settings.into();
        self.meshes = MeshSettings {
            layout: settings.layout.or(self.meshes.layout),
            has_tiles: settings.has_tiles.or(self.meshes.has_tiles),
            ..settings
        };
        self
    }

    /// Gives its meshes [a layout of their own](MeshSettings::vertex_layout), so that only a character has joints and weights.
    pub fn vertex_layout(mut self, layout: VertexLayout) -> Self {
        self.meshes = self.meshes.vertex_layout(layout);
        self
    }

    /// The settings of its textures that have the role in `settings`; with [`Role::Any`], of all the others.
    pub fn textures(mut self, settings: impl Into<TextureSettings>) -> Self {
        let settings = settings.into();
        self.meshes.has_tiles = self.meshes.has_tiles.or(settings.may_tile().then_some(true));
        self.textures.insert(0, settings);
        self
    }

    /// Loads no textures: the handles in its materials are null.
    pub fn without_textures(self) -> Self {
        self.only_roles([])
    }

    /// Loads only the textures with these roles, and leaves the other handles null. Name those that your shaders sample:
    /// any other would take its share of the budget, and count in the coverage.
    pub fn only_roles(mut self, roles: impl IntoIterator<Item = Role>) -> Self {
        self.roles = Some(roles.into_iter().collect());
        self
    }

    /// Loads only the five textures of a [`Material`](struct.Material.html) itself, for a renderer that shades with no others.
    pub fn without_extension_textures(mut self) -> Self {
        self.without_extension_textures = true;
        self
    }

    /// Keeps a copy on the host of each mesh that a skin or an animation deforms, for a renderer that poses those itself.
    pub fn keep_deformed_meshes(mut self) -> Self {
        self.keeps_deformed_meshes = true;
        self
    }

    /// Gives mips to the samplers that ask for none, and leaves the rest of them as the file has it. Far surfaces then take
    /// less memory and do not shimmer, but atlases and palettes bleed.
    pub fn always_use_mips(mut self) -> Self {
        self.always_uses_mips = true;
        self
    }

    /// Draws the model with the materials of one of its [variants](struct.Model.html#method.variants). The same file with several
    /// variants shares its meshes and textures.
    pub fn variant(mut self, name: impl Into<String>) -> Self {
        self.variant = Some(name.into());
        self
    }

    /// For loaders: the variant that is asked for.
    pub fn wanted_variant(&self) -> Option<&str> {
        self.variant.as_deref()
    }

    /// For loaders: the settings of its meshes.
    pub fn for_meshes(&self) -> &MeshSettings {
        &self.meshes
    }

    /// For loaders: the settings of a texture, unless it is not to be loaded.
    pub fn for_texture(&self, role: Role, of_extension: bool) -> Option<TextureSettings> {
        let given = [role, Role::Any].into_iter().find_map(|role| self.textures.iter().find(|it| it.role == role));
        let mut settings = given.cloned().unwrap_or_default();
        settings.role = role;
        let mips = if settings.mips == Mips::Auto { Mips::Always } else { settings.mips };
        let has_role = self.roles.as_ref().is_none_or(|roles| roles.contains(&role));
        (has_role && !(of_extension && self.without_extension_textures)).then(|| settings.mips(mips).ignore_exif())
    }
}
