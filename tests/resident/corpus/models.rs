//! Models that are stored in several ways.

use resident::{Animation, Asset, Dir, Model, Resources};

use super::corpus;
use crate::support::{Gpu, PATIENCE, config, psnr, resident};

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn compressed_and_quantized_models_have_the_bounds_and_the_picture_of_the_plain_ones() {
    let corpus = corpus();
    let folder = tempfile::tempdir().unwrap();
    let look = |model: &str| {
        let path = corpus.join("gltf").join(model).display().to_string();
        let bounds: [[f32; 3]; 2] = serde_json::from_value(
            resident(folder.path(), &format!("check\n--json\n{path}")).exits(0).json()["bounds"].take(),
        )
        .unwrap();
        resident(
            folder.path(),
            &format!("fly\n{path}\n--frames=1\n--reference\n--resolution=256x256\n--screenshot=a.png"),
        )
        .exits(0);
        (bounds.map(glam::Vec3::from), image::open(folder.path().join("a.png")).unwrap().into_rgba8())
    };
    for (plain, others) in [
        ("Box-Embedded/Box.gltf", &["Box-Draco/Box.gltf", "BoxMeshopt/BoxMeshopt.glb"][..]),
        ("AnimatedMorphCube/AnimatedMorphCube.gltf", &["AnimatedMorphCube-Quantized/AnimatedMorphCube.gltf"]),
        ("RiggedFigure/RiggedFigure.gltf", &["RiggedFigure-Draco/RiggedFigure.gltf"]),
        ("Meshopt-EXT/meshopt-no-fallback.gltf", &["Meshopt-KHR/meshopt-no-fallback.gltf"]),
        (
            "Unicode❤♻Test/Unicode❤♻Test.gltf",
            &["Unicode❤♻Test-Binary/Unicode❤♻Test.glb", "EncodingTest/Unicode ❤♻ Test.gltf"],
        ),
    ] {
        let ([min, max], picture) = look(plain);
        for (other, (bounds, seen)) in others.iter().map(|other| (other, look(other))) {
            let step = min.distance(max) / 1000.0;
            assert!(
                bounds[0].abs_diff_eq(min, step) && bounds[1].abs_diff_eq(max, step),
                "{other}: {bounds:?}, not {min} {max}"
            );
            assert!(psnr(&picture, &seen) > 40.0, "{other}: {} dB", psnr(&picture, &seen));
        }
    }
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn a_skin_at_rest_is_as_it_was_bound_and_its_animation_bends_it() {
    let corpus = corpus();
    let gpu = Gpu::new();
    let resources = Resources::new(&gpu.device, &gpu.queue, Dir::new(corpus.join("gltf")), config(64)).unwrap();
    let model: Asset<Model> = resources.load("SimpleSkin/SimpleSkin.gltf");
    let walk: Asset<Animation> = resources.load("Fox/Fox.gltf#animation/Walk");
    resources.wait(&model, PATIENCE).and(resources.wait(&walk, PATIENCE)).unwrap();
    let frame = resources.begin_frame(&[]);
    assert!((frame.get(&walk).unwrap().duration() - 17.0 / 24.0).abs() < 1e-4);

    let model = frame.get(&model).unwrap();
    let skin = frame.get(model.skins()[0]).unwrap();
    let mut pose = model.rest_pose().clone();
    assert_eq!(skin.joint_matrices(&pose), [resident::IDENTITY; 2]);
    // After a second, the joint at (0, 1) has turned a quarter to the left.
    frame.get(model.animations()[0]).unwrap().sample(1.0, &mut pose);
    let tip =
        glam::Mat4::from_cols_array_2d(&skin.joint_matrices(&pose)[1]).transform_point3(glam::vec3(0.0, 2.0, 0.0));
    assert!(tip.abs_diff_eq(glam::vec3(-1.0, 1.0, 0.0), 1e-3), "{tip}");
}
