//! Flies through a glTF scene, with the figures of streaming on the screen.
//!
//! ```sh
//! cargo run --release --package bevy_resident --example fly -- city.glb
//! ```

use std::path::PathBuf;

use bevy::input::mouse::AccumulatedMouseMotion;
use bevy::prelude::*;
use bevy_resident::{ResidentPlugin, Streaming, TextureBudget, TextureQuality, ready_to_show};

const KEYS: &str = "W A S D Q E: fly, with Shift faster. Drag: look. Up, Down: budget. T: quality";

#[derive(Component)]
struct Figures;

#[derive(Component)]
struct LoadingScreen;

fn main() -> std::io::Result<AppExit> {
    let file = std::env::args_os().nth(1).map(PathBuf::from).ok_or(std::io::Error::other("name a glTF file"))?;
    let file = std::path::absolute(file)?;
    let assets = AssetPlugin { file_path: file.with_file_name("").display().to_string(), ..default() };
    let scene = GltfAssetLabel::Scene(0).from_asset(PathBuf::from(file.file_name().unwrap_or_default()));
    Ok(App::new()
        .add_plugins((DefaultPlugins.set(assets), ResidentPlugin::default()))
        .insert_resource(TextureBudget::mib(64))
        .add_systems(Startup, move |mut commands: Commands, server: Res<AssetServer>| {
            commands.spawn(WorldAssetRoot(server.load(scene.clone())));
        })
        .add_systems(Startup, set_up)
        .add_systems(Update, (fly, change_settings, show_figures, end_loading_screen.run_if(ready_to_show)))
        .run())
}

fn set_up(mut commands: Commands) {
    let ambient = AmbientLight { brightness: 600.0, ..default() };
    commands.spawn((Camera3d::default(), Transform::from_xyz(0.0, 1.7, 6.0), ambient));
    commands.spawn((
        DirectionalLight { illuminance: 3000.0, ..default() },
        Transform::default().looking_to(vec3(-1.0, -3.0, -2.0), Dir3::Y),
    ));
    let whole = Node { width: percent(100), height: percent(100), ..default() };
    commands.spawn((LoadingScreen, whole, BackgroundColor(Color::BLACK)));
    commands.spawn((Figures, Text::default(), BackgroundColor(Color::BLACK.with_alpha(0.7)), GlobalZIndex(1)));
}

fn end_loading_screen(mut commands: Commands, screen: Single<Entity, With<LoadingScreen>>) {
    commands.entity(*screen).despawn();
}

fn fly(
    mut camera: Single<&mut Transform, With<Camera>>,
    keys: Res<ButtonInput<KeyCode>>,
    buttons: Res<ButtonInput<MouseButton>>,
    motion: Res<AccumulatedMouseMotion>,
    time: Res<Time>,
) {
    if buttons.get_pressed().next().is_some() {
        let (yaw, pitch, _) = camera.rotation.to_euler(EulerRot::YXZ);
        let turn = motion.delta * 0.003;
        camera.rotation = Quat::from_euler(EulerRot::YXZ, yaw - turn.x, (pitch - turn.y).clamp(-1.5, 1.5), 0.0);
    }
    let axis = |back, forth| f32::from(keys.pressed(forth)) - f32::from(keys.pressed(back));
    let way = vec3(
        axis(KeyCode::KeyA, KeyCode::KeyD),
        axis(KeyCode::KeyQ, KeyCode::KeyE),
        axis(KeyCode::KeyW, KeyCode::KeyS),
    );
    let speed = if keys.pressed(KeyCode::ShiftLeft) { 20.0 } else { 4.0 };
    let step = camera.rotation * way * speed * time.delta_secs();
    camera.translation += step;
}

fn change_settings(
    keys: Res<ButtonInput<KeyCode>>,
    mut budget: ResMut<TextureBudget>,
    mut quality: ResMut<TextureQuality>,
) {
    if let TextureBudget::Bytes(bytes) = *budget {
        if keys.just_pressed(KeyCode::ArrowUp) {
            *budget = TextureBudget::Bytes(bytes.saturating_mul(2));
        } else if keys.just_pressed(KeyCode::ArrowDown) {
            *budget = TextureBudget::Bytes((bytes / 2).max(1 << 20));
        }
    }
    if keys.just_pressed(KeyCode::KeyT) {
        quality.max_size = match quality.max_size {
            None => Some(1024),
            Some(1024) => Some(256),
            Some(_) => None,
        };
    }
}

fn show_figures(mut text: Single<&mut Text, With<Figures>>, streaming: Res<Streaming>, quality: Res<TextureQuality>) {
    let budget = streaming.resources().budget().device_limit();
    let largest = quality.max_size.map_or("any".into(), |side| side.to_string());
    text.0 = format!("{}\n{} of {budget}\nlargest size: {largest}\n{KEYS}", streaming.coverage(), streaming.memory());
}
