//! How the host makes demand: by placing things where views see them, or by stating it.

use std::fmt;
use std::sync::{Arc, Weak};

use glam::{Mat2, Vec2};
use resident_core::identity::{EntryId, Handle};
use resident_core::{Action, Demand, ImageWindow, PlacementId, PostureChange, Shading, TextureUse};
use resident_formats::assets::{Bounds, Material, Mesh, Model, Pose, Texture, matrix};

use super::mailbox::Release;
use super::notifier::News;
use super::shared::Shared;
use super::{DropGuard, Resources};

/// A model or mesh standing in the world, where views can see it. Dropping this takes it away.
///
/// What is said of it holds from the next frame on.
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::*;
/// # fn run(resources: &Resources, car: &Asset<Model>) {
/// let placed = resources.place(car, resident::IDENTITY);
/// let mut moved = resident::IDENTITY;
/// moved[3][0] = 25.0; // matrices are column-major, as glam's `to_cols_array_2d` gives them
/// placed.set_transform(moved);
/// # }
/// ```
#[must_use = "dropping a placement takes it out of the world"]
pub struct Placement {
    id: PlacementId,
    shared: Weak<Shared>,
    _guard: DropGuard,
}

impl Placement {
    fn apply(&self, action: Action) {
        if let Some(shared) = self.shared.upgrade() {
            shared.engine.lock().entries.apply(action);
        }
    }

    /// Moves it.
    pub fn set_transform<T: Into<f64>>(&self, transform: [[T; 4]; 4]) {
        self.apply(Action::Move(self.id, matrix(transform)));
    }

    /// Poses a model, so that demand follows its nodes, its skins and its morph weights. Nodes that the pose hides make none.
    pub fn set_pose(&self, pose: &Pose) {
        let transforms = pose.transforms().into_iter().map(matrix).collect();
        let nodes = pose.visibility().into_iter().zip(pose.nodes.iter().map(|node| node.weights.clone())).collect();
        self.apply(Action::Pose(self.id, PostureChange::Pose(transforms, nodes)));
    }

    /// Poses a model by a matrix for each of its [nodes](Model::nodes), from the node's space to the model's.
    pub fn set_node_transforms<T: Into<f64>>(&self, transforms: impl IntoIterator<Item = [[T; 4]; 4]>) {
        self.apply(Action::Pose(self.id, PostureChange::Nodes(transforms.into_iter().map(matrix).collect())));
    }

    /// Gives the morph targets of each of its meshes these weights.
    pub fn set_morph_weights(&self, weights: &[f32]) {
        self.apply(Action::Pose(self.id, PostureChange::Weights(weights.into())));
    }

    /// For what the host deforms in a way of its own: says that all of it is within `bounds`, in the model's or the mesh's space.
    /// Demand is then estimated for their nearest point, and it hides nothing. `None` undoes that.
    pub fn set_bounds(&self, bounds: impl Into<Option<Bounds>>) {
        self.apply(Action::Pose(self.id, PostureChange::Bounds(bounds.into())));
    }

    /// With `true`, a mesh whose material is not known hides what is behind its front faces. With `false`, no part of it hides
    /// anything: say that of what fades, or is not drawn in every view.
    pub fn set_opaque(&self, is_opaque: bool) {
        self.apply(Action::Pose(self.id, PostureChange::Opaque(is_opaque)));
    }

    /// Puts it in the layers whose bits are set. A view that has none of them in its [own](crate::View::layers) neither sees it nor has
    /// anything hidden by it. By default it is in the first layer alone.
    pub fn set_layers(&self, mask: u64) {
        self.apply(Action::Pose(self.id, PostureChange::Layers(mask)));
    }
}

impl fmt::Debug for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Placement").field(&self.id).finish()
    }
}

impl Resources {
    /// Stands a model in the world, so that the views which see it make demand for its textures and meshes. The model need not
    /// have loaded, and this does not keep it loaded.
    pub fn place<T: Into<f64>>(&self, model: impl Into<Handle<Model>>, transform: [[T; 4]; 4]) -> Placement {
        self.stand(model.into().entry_of(self.shared.owner), None, matrix(transform))
    }

    /// Stands one mesh in the world, drawn with `textures` over its first texture coordinates. Its material is not known, so it hides
    /// nothing unless it is [marked as opaque](Placement::set_opaque).
    pub fn place_mesh<T: Into<f64>>(
        &self,
        mesh: impl Into<Handle<Mesh>>,
        textures: impl IntoIterator<Item = impl Into<Handle<Texture>>>,
        transform: [[T; 4]; 4],
    ) -> Placement {
        let textures = textures.into_iter().filter_map(|texture| texture.into().entry_of(self.shared.owner));
        let textures = textures
            .map(|texture| TextureUse { texture, uv_set: 0, uv_matrix: Mat2::IDENTITY, uv_offset: Vec2::ZERO })
            .collect();
        self.stand(
            mesh.into().entry_of(self.shared.owner),
            Some(Shading { textures, ..Shading::default() }),
            matrix(transform),
        )
    }

    /// Stands one mesh in the world, drawn with a material. That gives its textures, their coordinates, its sides, and whether it
    /// hides what is behind it.
    pub fn place_with_material<T: Into<f64>>(
        &self,
        mesh: impl Into<Handle<Mesh>>,
        material: &Material,
        transform: [[T; 4]; 4],
    ) -> Placement {
        let shading = super::assembly::shading_of(material, self.shared.owner);
        self.stand(mesh.into().entry_of(self.shared.owner), Some(shading), matrix(transform))
    }

    fn stand(&self, subject: Option<EntryId>, shading: Option<Shading>, transform: glam::DMat4) -> Placement {
        let shading = shading.map(Arc::new);
        let id = self.shared.engine.lock().entries.residency.place(subject.unwrap_or_default(), shading, transform);
        self.shared.mailbox.notifier.notify(News::Work);
        Placement {
            id,
            shared: Arc::downgrade(&self.shared),
            _guard: self.shared.mailbox.release_on_drop(Release::Placement(id)),
        }
    }

    /// Says that the world's origin has moved to `origin`, in the coordinates so far. Every placement and region gets the new
    /// coordinates, and the next views are expected in them, so that the jump is not taken for velocity.
    pub fn shift_origin<T: Into<f64>>(&self, origin: [T; 3]) {
        let by = -glam::DVec3::from(origin.map(Into::into));
        let mut engine = self.shared.engine.lock();
        engine.entries.apply(Action::ShiftWorld(by));
        engine.worlds.shift(by);
    }

    /// States demand for a streamed texture or mesh, for the next frame only. It adds to any other demand.
    pub fn demand<T>(&self, asset: impl Into<Handle<T>>, demand: Demand) {
        if let Some(id) = asset.into().entry_of(self.shared.owner) {
            self.shared.engine.lock().entries.apply(Action::Demand(id, demand));
        }
    }

    /// States which part of a texture a 2D program shows, for the next frame only. Of a [tiled](crate::TextureSettings::tiled) one,
    /// just those tiles are loaded. Panning and zooming are measured from frame to frame, and led as a camera is.
    ///
    /// Several windows of one texture are told apart by the order of the calls.
    pub fn demand_window(&self, texture: impl Into<Handle<Texture>>, window: ImageWindow) {
        if let Some(id) = texture.into().entry_of(self.shared.owner) {
            self.shared.engine.lock().entries.apply(Action::DemandWindow(id, window));
        }
    }

    /// States demand for many assets under one lock, as [`demand`](Self::demand) does for one. The iterator runs before that is
    /// taken.
    pub fn demand_all<T>(&self, demands: impl IntoIterator<Item = (impl Into<Handle<T>>, Demand)>) {
        let demands = demands.into_iter().map(|(asset, demand)| Action::Demand(self.entry(asset), demand));
        self.apply_all(demands.collect());
    }

    /// Moves many placements under one lock, as [`Placement::set_transform`] does for one. The iterator runs before that is
    /// taken. Placements of another manager are passed over.
    pub fn set_transforms<'a, T: Into<f64>>(&self, transforms: impl IntoIterator<Item = (&'a Placement, [[T; 4]; 4])>) {
        let own = transforms.into_iter().filter(|(it, _)| it.shared.as_ptr() == Arc::as_ptr(&self.shared));
        self.apply_all(own.map(|(placement, transform)| Action::Move(placement.id, matrix(transform))).collect());
    }

    fn apply_all(&self, actions: Vec<Action>) {
        let mut engine = self.shared.engine.lock();
        for action in actions {
            engine.entries.apply(action);
        }
    }
}
