//! The material extension for an image of any size.

use bevy::prelude::*;
use bevy_resident::resident::Sampler;
use bevy_resident::{Streaming, TextureBudget, TiledMaterial};

use crate::content::folder;
use crate::game::{Game, plugin};

/// Each zoom of the map has a colour of its own. The finest is 8,192 a side.
const COLORS: [[u8; 3]; 6] = [[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0], [0, 255, 255], [255, 0, 255]];

#[test]
fn a_set_of_tiles_streams_onto_a_mesh_and_goes_with_its_material() {
    let assets = folder(&[]);
    for (zoom, color) in (0..).zip(COLORS) {
        let mut tile = std::io::Cursor::new(Vec::new());
        image::RgbImage::from_pixel(256, 256, color.into()).write_to(&mut tile, image::ImageFormat::Png).unwrap();
        for x in 0..1 << zoom {
            let column = assets.path().join(format!("map/{zoom}/{x}"));
            std::fs::create_dir_all(&column).unwrap();
            for y in 0..1 << zoom {
                std::fs::write(column.join(format!("{y}.png")), tile.get_ref()).unwrap();
            }
        }
    }
    let mut game = Game::with(assets.path(), Some(plugin()), |app| _ = app.insert_resource(TextureBudget::mib(16)));
    let extension = game.world().resource_mut::<Streaming>().load_tiled("map/{z}/{x}/{y}.png", Sampler::default());
    let material = TiledMaterial { base: StandardMaterial { unlit: true, ..default() }, extension };
    let material = game.world().resource_mut::<Assets<TiledMaterial>>().add(material);
    // It has too many triangles to keep its UVs unasked.
    let mesh = Plane3d::new(Vec3::Z, Vec2::splat(10.0)).mesh().subdivisions(15);
    let mesh = game.world().resource_mut::<Assets<Mesh>>().add(mesh);
    let plane = game.spawn((Mesh3d(mesh), MeshMaterial3d(material)));
    let camera = game.camera(1.0);
    // At a distance of 1, a pixel has 3.2 texels of the finest zoom.
    for (distance, zoom) in [(0.25, 5), (1.25, 3), (0.25, 5)] {
        game.insert(camera, Transform::from_xyz(3.0, -2.0, distance));
        let picture = game.picture();
        let is_right = |pixel: &image::Rgba<u8>| pixel.0.iter().zip(COLORS[zoom]).all(|(a, b)| a.abs_diff(b) < 40);
        assert!(picture.pixels().all(is_right), "{distance}: {:?}", picture.get_pixel(128, 128));
        assert!(game.streaming().coverage().ratio() > 0.99 && game.allocated()[0] <= 16 << 20);
    }
    game.world().despawn(plane);
    game.until(|game| game.streaming().memory().get() < 256 << 10);
}
