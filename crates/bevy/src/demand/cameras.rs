use bevy::camera::visibility::RenderLayers;
use bevy::prelude::*;
use bevy::render::camera::MipBias;
use resident::View;

use crate::Streaming;

/// Of the active 3D cameras.
#[derive(Resource, Default)]
pub(crate) struct Views(pub Vec<View>);

type Cameras<'a> = (Entity, &'a Camera, &'a GlobalTransform, Option<&'a MipBias>, Option<&'a RenderLayers>);

pub(super) fn collect(mut views: ResMut<Views>, streaming: Res<Streaming>, cameras: Query<Cameras, With<Camera3d>>) {
    views.0.clear();
    for (entity, camera, transform, bias, layers) in &cameras {
        let Some(viewport) = camera.physical_viewport_size().filter(|_| camera.is_active) else { continue };
        let view_from_world = transform.to_matrix().as_dmat4().inverse().to_cols_array_2d();
        let view = View::from_matrices(view_from_world, camera.clip_from_view().to_cols_array_2d(), viewport.into())
            .id(entity.to_bits())
            .mip_bias(bias.map_or(0.0, |bias| bias.0))
            .anisotropy(streaming.images.anisotropy())
            .layers(super::mask(layers));
        views.0.push(view);
    }
}
