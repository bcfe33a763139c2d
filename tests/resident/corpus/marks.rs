//! Khronos's test scenes show their pass marks in the viewer's shading. Places are pixels of a picture from the front.

use image::RgbImage;

use crate::support::resident;

fn front(file: &str) -> RgbImage {
    let scene = super::corpus().join("gltf").join(file);
    let folder = tempfile::tempdir().unwrap();
    let facts = resident(folder.path(), &format!("check --json {}", scene.display())).exits(0).json();
    let [min, max] =
        [0, 1].map(|corner| glam::DVec3::from([0, 1, 2].map(|at| facts["bounds"][corner][at].as_f64().unwrap())));
    let target = (min + max) / 2.0;
    let eye = target.with_z(max.z + 3.0 * (max - min).truncate().max_element());
    let path = serde_json::json!({"fov_y_degrees": 20, "keys": [{"seconds": 0, "eye": eye.to_array(), "target": target.to_array()}]});
    std::fs::write(folder.path().join("path.json"), path.to_string()).unwrap();
    let flight = format!("fly {} --path path.json --resolution 480x480 --warm --screenshot a.png", scene.display());
    resident(folder.path(), &flight).exits(0);
    image::open(folder.path().join("a.png")).unwrap().into_rgb8()
}

fn around(picture: &RgbImage, [x, y]: [i32; 2], reach: i32) -> impl Iterator<Item = [i32; 3]> {
    let places = (y - reach..=y + reach).flat_map(move |y| (x - reach..=x + reach).map(move |x| (x, y)));
    places.map(|(x, y)| picture.get_pixel(x as u32, y as u32).0.map(i32::from))
}

/// The mean difference of two patches, where they fit each other best.
fn difference(picture: &RgbImage, a: [i32; 2], b: [i32; 2], reach: i32) -> i32 {
    let shifted = (-3..=3).flat_map(|x| (-3..=3).map(move |y| [b[0] + x, b[1] + y]));
    let sum = |b| {
        around(picture, a, reach)
            .zip(around(picture, b, reach))
            .map(|(a, b)| (0..3).map(|at| (a[at] - b[at]).abs()).max().unwrap())
            .sum::<i32>()
    };
    shifted.map(sum).min().unwrap() / (2 * reach + 1).pow(2)
}

fn dark(picture: &RgbImage, place: [i32; 2], reach: i32) -> usize {
    around(picture, place, reach).filter(|pixel| pixel.iter().all(|&value| value < 90)).count()
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn texture_coordinates() {
    let picture = front("TextureCoordinateTest/TextureCoordinateTest.gltf");
    // Each quarter has a checkered corner on the outside, and none where a flip would put it.
    for [x, y] in [[0, 0], [1, 0], [0, 1], [1, 1]] {
        let at = |across: i32, down: i32| dark(&picture, [[across, 480 - across][x], [down, 480 - down][y]], 15);
        assert!(at(40, 40) > 150 && at(175, 40) + at(40, 175) == 0, "{x} {y}");
    }
    // With the first set for both textures, the logo would be a text.
    let picture = front("MultiUVTest-Embedded/MultiUVTest.gltf");
    let is_logo = |place| around(&picture, place, 1).all(|[red, green, _]| green > 222 && green > red + 8);
    assert_eq!(
        [[94, 238], [240, 160], [238, 240], [240, 100], [240, 380]].map(is_logo),
        [true, true, true, false, false]
    );
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn texture_transforms() {
    let picture = front("TextureTransformTest/TextureTransformTest.gltf");
    let strong = |place| around(&picture, place, 0).next().unwrap().map(|value| value > 150);
    assert_eq!(
        [23, 181, 337].map(|x| strong([x, 98])),
        [[false, true, false], [false, false, true], [false, true, true]]
    );
    // The arrows end at the green marks.
    assert!([[62, 355], [226, 294], [378, 328]].into_iter().all(|tip| dark(&picture, tip, 4) > 25));

    let picture = front("TextureTransformMultiTest-Binary/TextureTransformMultiTest.glb");
    for (x, y) in [258, 305].into_iter().flat_map(|x| [60, 109, 201, 251, 298].map(|y| (x, y))) {
        let [same, flat] = [[353, y], [410, y]].map(|other| difference(&picture, [x, y], other, 14));
        assert!(same <= 10 && flat > 40, "{x} {y}: {same}, {flat}");
    }
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn encodings() {
    let picture = front("TextureEncodingTest-Binary/TextureEncodingTest.glb");
    for (x, y) in [246, 333, 419].into_iter().flat_map(|x| [182, 268, 353].map(|y| (x, y))) {
        assert!(difference(&picture, [160, y], [x, y], 12) <= 6, "{x} {y}");
    }
    assert!(difference(&picture, [160, 182], [160, 268], 12) > 6);
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn vertex_colours() {
    let picture = front("VertexColorTest/VertexColorTest.gltf");
    assert!([116, 240, 374].into_iter().all(|x| difference(&picture, [x, 163], [x, 359], 45) <= 5));
    assert!(difference(&picture, [116, 163], [240, 359], 45) > 15);
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn negative_scale() {
    let picture = front("NegativeScaleTest-Binary/NegativeScaleTest.glb");
    for place in [241, 322].into_iter().flat_map(|x| [125, 173].map(|y| [x, y])) {
        let count = |channel: usize| around(&picture, place, 16).filter(|it| it[channel] > it[2] + 60).count();
        assert!(count(1) > 80 && count(0) == 0, "{place:?}");
    }
    assert!([282, 337, 391].into_iter().all(|y| difference(&picture, [283, y], [369, y], 12) <= 12));
}
