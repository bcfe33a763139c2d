//! Finds the images of a material of any type, by reflection.

use std::sync::Weak;

use bevy::asset::StrongHandle;
use bevy::mesh::UvChannel;
use bevy::prelude::*;
use bevy::reflect::ReflectRef;
use bevy::render::render_resource::Face;

use crate::images::watch_holders;

/// What a material uses an image for. That decides how its mips are built, and whether it is compressed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    BaseColor(AlphaMode),
    Emissive,
    Normal,
    /// Metalness, roughness or occlusion, which often share an image.
    Surface,
    Other,
}

impl Purpose {
    pub fn merge(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::BaseColor(_) | Self::Emissive, Self::BaseColor(_) | Self::Emissive) => {
                Self::BaseColor(AlphaMode::Opaque)
            }
            _ => Self::Other,
        }
    }
}

/// One handle in a material.
#[derive(Clone)]
pub(crate) struct Slot {
    pub image: AssetId<Image>,
    /// `None` for a handle that is not the asset server's, and so has a count of its own.
    pub holders: Option<Weak<StrongHandle>>,
    pub purpose: Purpose,
    pub uv_set: u8,
    pub uv_matrix: Mat2,
}

impl PartialEq for Slot {
    fn eq(&self, other: &Self) -> bool {
        let key = |it: &Self| (it.image, it.holders.as_ref().map(Weak::as_ptr), it.purpose, it.uv_set, it.uv_matrix);
        key(self) == key(other)
    }
}

/// What streaming must know of a material.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Description {
    pub slots: Vec<Slot>,
    pub alpha_mode: AlphaMode,
    pub is_transmissive: bool,
    pub shows_back: bool,
}

impl Description {
    pub fn of<M: Material + Reflect>(material: &M) -> Self {
        let mut description = Self { alpha_mode: material.alpha_mode(), ..default() };
        description.search(material.as_partial_reflect());
        description
    }

    fn search(&mut self, value: &dyn PartialReflect) {
        if let Some(handle) = value.try_downcast_ref() {
            return self.add(handle, Purpose::Other, 0, Mat2::IDENTITY);
        }
        if let Some(standard) = value.try_downcast_ref() {
            return self.add_standard(standard);
        }
        let parts: Vec<_> = match value.reflect_ref() {
            ReflectRef::Struct(fields) => (0..fields.field_len()).filter_map(|at| fields.field_at(at)).collect(),
            ReflectRef::TupleStruct(fields) => fields.iter_fields().collect(),
            ReflectRef::Tuple(fields) => fields.iter_fields().collect(),
            ReflectRef::Enum(variant) => variant.iter_fields().map(|field| field.value()).collect(),
            ReflectRef::List(items) => items.iter().collect(),
            ReflectRef::Array(items) => items.iter().collect(),
            _ => return,
        };
        for part in parts {
            self.search(part);
        }
    }

    /// Which textures it has depends on Bevy's features, so they are found by their names.
    fn add_standard(&mut self, material: &StandardMaterial) {
        self.is_transmissive = material.specular_transmission > 0.0;
        self.shows_back = material.cull_mode != Some(Face::Back);
        for at in 0..material.field_len() {
            let Some((name, field)) = material.name_at(at).zip(material.field_at(at)) else { continue };
            let Some(Some(handle)) = field.try_downcast_ref::<Option<Handle<Image>>>() else { continue };
            let purpose = match name {
                "base_color_texture" => Purpose::BaseColor(self.alpha_mode),
                "emissive_texture" => Purpose::Emissive,
                "normal_map_texture" => Purpose::Normal,
                "metallic_roughness_texture" | "occlusion_texture" => Purpose::Surface,
                _ => Purpose::Other,
            };
            let channel = material.get_field::<UvChannel>(&name.replace("_texture", "_channel"));
            self.add(handle, purpose, (channel == Some(&UvChannel::Uv1)).into(), material.uv_transform.matrix2);
        }
    }

    fn add(&mut self, handle: &Handle<Image>, purpose: Purpose, uv_set: u8, uv_matrix: Mat2) {
        // One with a UUID is of no file.
        if handle.is_strong() {
            let holders = handle.path().map(|_| watch_holders(handle));
            self.slots.push(Slot { image: handle.id(), holders, purpose, uv_set, uv_matrix });
        }
    }
}
