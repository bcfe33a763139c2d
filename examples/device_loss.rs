//! Destroys the device in the middle of a run, and goes on with a new one. It saves its last frame as `device_loss.png`.
//!
//! `cargo run --example device_loss`

mod offscreen;

use offscreen::{Result, Screen};
use resident::{Asset, BindGroup, Binding, Budget, Bytes, Config, Dir, Handover, Resources, Texture, TextureData};

const SHADER: &str = "
    @group(0) @binding(0) var from_file: texture_2d<f32>;
    @group(0) @binding(1) var from_memory: texture_2d<f32>;

    @vertex
    fn vertex(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
        return vec4f(vec2f(f32(corner & 1), f32(corner >> 1)) * 4.0 - 1.0, 0.0, 1.0);
    }

    @fragment
    fn fragment(@builtin(position) at: vec4f) -> @location(0) vec4f {
        let texel = vec2u(at.xy);
        let tint = textureLoad(from_memory, vec2u(texel.x / 320, 0), 0);
        return tint * textureLoad(from_file, texel % textureDimensions(from_file), 0);
    }";

/// All that the program has made on one device.
struct Renderer {
    screen: Screen,
    pipeline: wgpu::RenderPipeline,
    layout: wgpu::BindGroupLayout,
}

fn config() -> Config {
    Config::new(Budget::device(Bytes::mib(64)))
}

impl Renderer {
    fn new() -> Result<Self> {
        let screen = Screen::open(&config())?;
        let pipeline = screen.pipeline(SHADER, None, &[], wgpu::CompareFunction::Always);
        Ok(Self { layout: pipeline.get_bind_group_layout(0), screen, pipeline })
    }

    /// Draws every frame, with fallbacks at first, until the picture is final.
    fn run(&self, resources: &Resources, group: &BindGroup) -> Result<image::RgbaImage> {
        loop {
            let frame = resources.begin_frame(&[]);
            let mut encoder = self.screen.device.create_command_encoder(&Default::default());
            let mut pass = self.screen.pass(&mut encoder, 1.0);
            pass.set_pipeline(&self.pipeline);
            pass.set_bind_group(0, frame.bind_group(group), &[]);
            pass.draw(0..3, 0..1);
            drop(pass);
            self.screen.queue.submit([encoder.finish()]);
            self.screen.device.poll(wgpu::PollType::wait_indefinitely())?;
            if frame.is_settled() {
                return self.screen.screenshot();
            }
        }
    }
}

fn tints() -> TextureData {
    TextureData::new(wgpu::TextureFormat::Rgba8UnormSrgb, [2, 1], [255, 255, 255, 255, 255, 160, 60, 255])
}

fn main() -> Result<()> {
    let old = Renderer::new()?;
    let assets = Dir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/assets"));
    let config = config();
    let resources = Resources::new(&old.screen.device, &old.screen.queue, assets, config)?;
    let from_file: Asset<Texture> = resources.load("crate-0.png");
    // What is made from memory needs a callback, or `Residence::Both`.
    let from_memory = resources.create("tints", tints());
    resources.restore_with(&from_memory, tints);
    let group = resources.bind(&old.layout, [(0, Binding::texture(&from_file)), (1, Binding::texture(&from_memory))]);
    let before = old.run(&resources, &group)?;

    // In a game, `Device::set_device_lost_callback` sets a flag, and the frame loop then does this.
    resources.release_device();
    old.screen.device.destroy();
    let new = Renderer::new()?;
    resources.set_device(Handover::new(&new.screen.device, &new.screen.queue).layout(&old.layout, &new.layout))?;

    let after = new.run(&resources, &group)?;
    let differences = before.pixels().zip(after.pixels()).filter(|(a, b)| a != b).count();
    println!("{differences} pixels differ on the new device, and {} assets have failed", resources.failures().len());
    Ok(after.save("device_loss.png")?)
}
