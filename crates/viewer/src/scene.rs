//! Loads and places what is shown: a model, or an image on a quad.

use glam::DMat4;
use resident::wgpu::AddressMode::ClampToEdge;
use resident::{
    AlphaMode, Asset, Attribute, Error, Frame, Key, Limits, Material, Mesh, MeshData, MeshSettings, Model, ModelMesh,
    ModelParts, ModelSettings, Node, Placement, Primitive, Resources, Role, Sampler, State, Texture, TextureSettings,
};

use crate::Placed;
use crate::flight_path::FlightPath;

/// How much of a scene is loaded.
#[derive(Clone, Copy, PartialEq)]
pub enum Loading {
    Streamed,
    /// Every level, uncompressed. Only a texture that is over this side is in tiles.
    Whole(u32),
}

impl Loading {
    fn texture_settings(self, role: Role) -> TextureSettings {
        match self {
            Self::Streamed => TextureSettings::new(role).tiled(),
            Self::Whole(longest) => TextureSettings::new(role).tiled_above(longest).compress(false),
        }
    }

    /// The settings of an image that is shown by itself.
    pub fn image_settings(self) -> TextureSettings {
        self.texture_settings(Role::BaseColor).sampler(Sampler::default().wrap(ClampToEdge, ClampToEdge))
    }

    fn request<T: resident::AssetType>(self, resources: &Resources, key: Key, settings: T::Settings) -> Asset<T> {
        if self == Self::Streamed { resources.stream_with(key, settings) } else { resources.load_with(key, settings) }
    }

    fn request_model(self, resources: &Resources, key: Key, has_tiles: bool) -> Asset<Model> {
        let settings = model_settings().meshes(MeshSettings::default().with_tiles(has_tiles));
        self.request(resources, key, settings.textures(self.texture_settings(Role::Any)))
    }
}

/// The renderer shades with no texture of a material extension, and deforms meshes on the processor.
pub fn model_settings() -> ModelSettings {
    ModelSettings::default().without_extension_textures().keep_deformed_meshes()
}

enum Content {
    /// Few models have a texture that is tiled. So a model is loaded without the texture coordinates that the demand for tiles
    /// needs on the host, and again with them if it turns out to have one.
    Model { loading: Loading, has_tiles: bool, next: Option<Asset<Model>> },
    /// With its quad, and the height of that.
    Image(Asset<Texture>, Option<(Asset<Mesh>, f32)>),
}

pub struct Scene {
    content: Content,
    shown: Option<(Asset<Model>, Placement)>,
}

fn place(resources: &Resources, model: Asset<Model>) -> Option<(Asset<Model>, Placement)> {
    let placement = resources.place(&model, resident::IDENTITY);
    Some((model, placement))
}

/// Two units wide, in the XY plane, and facing +Z.
fn quad(height: f32) -> MeshData {
    let corners = [[0.0, 1.0], [1.0, 1.0], [1.0, 0.0], [0.0, 0.0]];
    let positions = corners.map(|[u, v]| [2.0 * u - 1.0, (0.5 - v) * height, 0.0]);
    MeshData::new(positions, [0, 1, 2, 0, 2, 3]).with(Attribute::TexCoord(0), corners)
}

fn unlit_model(mesh: &Asset<Mesh>, texture: &Asset<Texture>) -> Model {
    let mut material = Material::default();
    material.base_color.texture = texture.handle();
    material.base_color.sampler = Sampler::default().wrap(ClampToEdge, ClampToEdge);
    material.alpha_mode = AlphaMode::Blend;
    material.unlit = true;
    material.double_sided = true;
    let mut primitive = Primitive::default();
    primitive.mesh = mesh.handle();
    let mut group = ModelMesh::default();
    group.primitives.push(primitive);
    let mut node = Node::default();
    node.mesh = Some(0);
    let mut parts = ModelParts::default();
    parts.nodes.push(node);
    parts.meshes.push(group);
    parts.materials.push(material);
    Model::new(parts, &Limits::default()).expect("its indices are right")
}

impl Scene {
    pub fn of_model(resources: &Resources, key: Key, loading: Loading) -> Self {
        let shown = place(resources, loading.request_model(resources, key, false));
        Self { content: Content::Model { loading, has_tiles: false, next: None }, shown }
    }

    pub fn of_image(resources: &Resources, key: Key, loading: Loading) -> Self {
        Self::of_texture(loading.request(resources, key, loading.image_settings()))
    }

    /// The texture has [those settings](Loading::image_settings).
    pub fn of_texture(texture: Asset<Texture>) -> Self {
        Self { content: Content::Image(texture, None), shown: None }
    }

    /// Follows what has loaded, so call it with each frame. Returns whether later frames will show another model.
    pub fn update(&mut self, resources: &Resources, frame: &Frame) -> bool {
        match &mut self.content {
            Content::Image(texture, made) => {
                let found = frame.texture(&*texture);
                let size = found.info().stored_size;
                let height = 2.0 * size.height as f32 / size.width as f32;
                if found.presence().is_fallback() || made.as_ref().is_some_and(|&(_, made)| made == height) {
                    return false;
                }
                let (mesh, _) = made.insert((resources.create_now("the image's quad", quad(height)), height));
                self.shown = place(resources, resources.create_now("the image's model", unlit_model(mesh, texture)));
                true
            }
            Content::Model { loading, has_tiles, next } => {
                if let Some((model, _)) = self.shown.as_ref().filter(|_| !*has_tiles) {
                    let materials = frame.get(model).map_or(&[][..], Model::materials);
                    *has_tiles = materials.iter().any(|material| crate::materials::tiled(frame, material) != 0);
                    *next = has_tiles.then(|| loading.request_model(resources, model.key().clone(), true));
                }
                let is_changing = next.is_some();
                let is_due = |next: &mut Asset<Model>| {
                    let has_failed = matches!(resources.state(&*next), State::Failed(_));
                    frame.get(&*next).is_some() || has_failed || resources.counters().waiting_for_room > 0
                };
                if let Some(next) = next.take_if(is_due) {
                    self.shown = place(resources, next);
                }
                is_changing
            }
        }
    }

    pub fn is_image(&self) -> bool {
        matches!(self.content, Content::Image(..))
    }

    /// A flight that suits it, once it has appeared.
    pub fn usual_path(&self, frame: &Frame, [_, height]: [u32; 2]) -> Option<FlightPath> {
        let model = self.model(frame)?;
        Some(match &self.content {
            Content::Image(texture, _) => FlightPath::dive(frame.texture(texture).info().stored_size.width, height),
            Content::Model { .. } => FlightPath::orbit(model.bounds()),
        })
    }

    pub fn models(&self) -> Vec<Placed> {
        self.shown.iter().map(|(model, _)| (model.handle(), DMat4::IDENTITY)).collect()
    }

    /// `None` until it has appeared.
    pub fn model<'a>(&self, frame: &'a Frame) -> Option<&'a Model> {
        frame.get(&self.shown.as_ref()?.0)
    }

    /// Makes demand follow the model's animation. Returns whether it has one.
    pub fn pose(&self, frame: &Frame, seconds: f64) -> bool {
        let model = self.model(frame).filter(|model| !model.animations().is_empty());
        let pose = model.and_then(|model| crate::pose_at(frame, model, seconds));
        pose.zip(self.shown.as_ref()).map(|(pose, (_, placement))| placement.set_pose(&pose)).is_some()
    }

    pub fn state(&self, resources: &Resources) -> State {
        match (&self.content, &self.shown) {
            (Content::Image(texture, _), _) => resources.state(texture),
            (_, Some((model, _))) => resources.state(model),
            (_, None) => State::Loading,
        }
    }

    /// Why there is nothing to show.
    pub fn failure(&self, resources: &Resources) -> Option<Error> {
        if let State::Failed(error) = self.state(resources) { Some(error) } else { None }
    }

    pub fn warnings(&self, resources: &Resources) -> Vec<String> {
        match &self.content {
            Content::Image(texture, _) => resources.warnings(texture),
            Content::Model { .. } => self.shown.iter().flat_map(|(model, _)| resources.warnings(model)).collect(),
        }
    }
}
