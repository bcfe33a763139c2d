//! A small game from loose files: a loading screen, normal maps, cut-outs, a skinned character and a setting for quality. It saves
//! its last frame as `shipping.png`.
//!
//! `cargo run --release --example shipping [LARGEST TEXTURE SIZE]`

mod offscreen;

use glam::camera::rh::proj::directx::perspective;
use glam::camera::rh::view::look_at_mat4;
use glam::{Mat4, Vec3};
use offscreen::{Result, SIZE, Screen};
use resident::{
    AlphaMode, Attribute, BindGroup, Binding, Budget, Config, Dir, Event, Frame, Handle, Material, Model,
    ModelSettings, Request, Resources, Role, Scope, VertexLayout, View,
};
use wgpu::VertexFormat::{Float32x2, Float32x3, Snorm8x4, Uint8x4, Unorm8x4};
use wgpu::util::{BufferInitDescriptor, DeviceExt as _};

const JOINTS: usize = 8;

/// Each kind of mesh adds a `Vertex`, and a function that says where that goes.
const SHADER: &str = "
    struct Draw { to_clip: mat4x4f, to_world: mat4x4f, cutoff: vec4f, joints: array<mat4x4f, 8> }
    @group(0) @binding(0) var<uniform> draw: Draw;
    @group(1) @binding(0) var color: texture_2d<f32>;
    @group(1) @binding(1) var normal_map: texture_2d<f32>;
    @group(1) @binding(2) var map_sampler: sampler;

    struct Fragment {
        @builtin(position) clip: vec4f, @location(0) normal: vec3f, @location(1) tangent: vec4f, @location(2) uv: vec2f,
    }

    @vertex
    fn vertex(in: Vertex) -> Fragment {
        let place = to_world(in);
        let tangent = vec4f((place * vec4f(in.tangent.xyz, 0.0)).xyz, in.tangent.w);
        return Fragment(draw.to_clip * place * vec4f(in.position, 1.0), (place * vec4f(in.normal.xyz, 0.0)).xyz, tangent, in.uv);
    }

    @fragment
    fn fragment(in: Fragment) -> @location(0) vec4f {
        let base = textureSample(color, map_sampler, in.uv);
        let bump = textureSample(normal_map, map_sampler, in.uv).xyz * 2.0 - 1.0;
        if base.a < draw.cutoff.x {
            discard;
        }
        let up = normalize(in.normal);
        let across = normalize(in.tangent.xyz);
        let normal = normalize(bump.x * across + bump.y * cross(up, across) * in.tangent.w + bump.z * up);
        return vec4f(base.rgb * (0.25 + 0.9 * max(dot(normal, vec3f(0.6, 0.64, 0.48)), 0.0)), 1.0);
    }";

const RIGID: &str = "
    struct Vertex { @location(0) position: vec3f, @location(1) normal: vec4f, @location(2) tangent: vec4f, @location(3) uv: vec2f }
    fn to_world(in: Vertex) -> mat4x4f { return draw.to_world; }";

const SKINNED: &str = "
    struct Vertex {
        @location(0) position: vec3f, @location(1) normal: vec4f, @location(2) tangent: vec4f, @location(3) uv: vec2f,
        @location(4) joints: vec4u, @location(5) weights: vec4f,
    }
    fn to_world(in: Vertex) -> mat4x4f {
        return draw.joints[in.joints.x] * in.weights.x + draw.joints[in.joints.y] * in.weights.y
            + draw.joints[in.joints.z] * in.weights.z + draw.joints[in.joints.w] * in.weights.w;
    }";

fn rigid_layout() -> VertexLayout {
    use Attribute::{Normal, Position, Tangent, TexCoord};
    VertexLayout::new([(Position, Float32x3), (Normal, Snorm8x4), (Tangent, Snorm8x4), (TexCoord(0), Float32x2)])
}

fn skinned_layout() -> VertexLayout {
    rigid_layout().stream([(Attribute::Joints(0), Uint8x4), (Attribute::Weights(0), Unorm8x4)])
}

struct Renderer {
    screen: Screen,
    /// Of a draw, and of a material.
    groups: [wgpu::BindGroupLayout; 2],
    pipelines: [(VertexLayout, wgpu::RenderPipeline); 2],
}

impl Renderer {
    fn new(screen: Screen) -> Self {
        use wgpu::BindingType::{Buffer, Sampler, Texture};
        let uniform = Buffer { ty: Default::default(), has_dynamic_offset: false, min_binding_size: None };
        let map = Texture { sample_type: Default::default(), view_dimension: Default::default(), multisampled: false };
        let groups = [&[uniform][..], &[map, map, Sampler(wgpu::SamplerBindingType::Filtering)]].map(|types| {
            let visibility = wgpu::ShaderStages::VERTEX_FRAGMENT;
            let entry = |(binding, &ty)| wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: None };
            let entries = &(0..).zip(types).map(entry).collect::<Vec<_>>();
            screen.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries })
        });
        let bind_group_layouts = &groups.each_ref().map(Some);
        let layout = screen
            .device
            .create_pipeline_layout(&wgpu::PipelineLayoutDescriptor { bind_group_layouts, ..Default::default() });
        let pipelines = [(rigid_layout(), RIGID), (skinned_layout(), SKINNED)].map(|(vertices, kind)| {
            let shader = [SHADER, kind].concat();
            let pipeline = screen.pipeline(&shader, Some(&layout), &vertices.buffers(), wgpu::CompareFunction::Less);
            (vertices, pipeline)
        });
        Self { screen, groups, pipelines }
    }

    /// The group stays valid while the levels of its textures come and go. A material without a normal map gets a flat one.
    fn bind(&self, resources: &Resources, material: &Material) -> BindGroup {
        let color = &material.base_color;
        let entries = [
            Binding::texture(color.texture),
            Binding::texture(material.normal.texture),
            Binding::sampler(color.sampler),
        ];
        resources.bind(&self.groups[1], (0..).zip(entries))
    }

    fn draw(&self, pass: &mut wgpu::RenderPass, frame: &Frame, actor: &Actor, to_clip: Mat4) {
        let Some(model) = frame.get(actor.model) else { return };
        let device = &self.screen.device;
        for instance in model.instances() {
            let cutoff = if let AlphaMode::Mask(cutoff) = model.materials()[instance.material].alpha_mode {
                cutoff
            } else {
                0.0
            };
            let mut values = [to_clip.to_cols_array_2d(), instance.transform].concat();
            values.push([cutoff; 4]);
            values.extend(actor.joints.concat());
            values.resize(9 + 4 * JOINTS, [0.0; 4]);
            let contents = bytemuck::cast_slice(&values);
            let uniform = device.create_buffer_init(&BufferInitDescriptor {
                label: None,
                contents,
                usage: wgpu::BufferUsages::UNIFORM,
            });
            let entries = &[wgpu::BindGroupEntry { binding: 0, resource: uniform.as_entire_binding() }];
            let group =
                device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout: &self.groups[0], entries });

            // A fallback has the manager's layout, so the mesh chooses the pipeline.
            let mesh = frame.mesh(instance.mesh);
            let Some((_, pipeline)) = self.pipelines.iter().find(|(layout, _)| layout == mesh.layout()) else {
                continue;
            };
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, &group, &[]);
            pass.set_bind_group(1, frame.bind_group(&actor.materials[instance.material]), &[]);
            mesh.draw(pass, 0..1);
        }
    }
}

/// A model in the level.
struct Actor {
    model: Handle<Model>,
    placement: resident::Placement,
    materials: Vec<BindGroup>,
    joints: Vec<[[f32; 4]; 4]>,
}

impl Actor {
    fn new(resources: &Resources, level: &Scope, file: &str, settings: ModelSettings) -> Self {
        let settings = settings.only_roles([Role::BaseColor, Role::Normal]);
        let model = level.add::<Model>(Request::new(file).settings(settings).streamed());
        Self { model, placement: resources.place(model, resident::IDENTITY), materials: Vec::new(), joints: Vec::new() }
    }

    /// Plays its first animation, if it has one, and lets demand follow that.
    fn animate(&mut self, frame: &Frame, seconds: f32) -> Option<()> {
        let model = frame.get(self.model)?;
        let mut pose = model.rest_pose().clone();
        frame.get(*model.animations().first()?)?.sample(seconds, &mut pose);
        self.placement.set_pose(&pose);
        self.joints = frame.get(*model.skins().first()?)?.joint_matrices(&pose);
        Some(())
    }
}

fn loading_screen(resources: &Resources, level: &Scope) -> Result<()> {
    let mut shown = 0;
    loop {
        // A game draws its bar with this frame.
        let _frame = resources.begin_frame(&[]);
        let percent = (100.0 * level.progress().by_count()) as u32;
        if std::mem::replace(&mut shown, percent) != percent {
            println!("{percent:3}% loaded");
        }
        if level.take_events().contains(&Event::Finished) {
            return level.failures().pop().map_or(Ok(()), |error| Err(error.into()));
        }
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
}

fn main() -> Result<()> {
    let config = Config::shipping(Budget::auto()).vertex_layout(rigid_layout());
    let renderer = Renderer::new(Screen::open(&config)?);
    let Screen { device, queue, .. } = &renderer.screen;
    let resources = Resources::new(device, queue, Dir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/assets")), config)?;
    let view = look_at_mat4(Vec3::new(0.6, 1.4, 3.4), Vec3::new(0.0, 1.0, 0.0), Vec3::Y);
    let projection = perspective(0.9, SIZE[0] as f32 / SIZE[1] as f32, 0.1, 100.0);
    let camera = View::from_matrices(view.to_cols_array_2d(), projection.to_cols_array_2d(), SIZE);

    let level = resources.scope("garden");
    let mut actors = [
        Actor::new(&resources, &level, "garden.gltf", ModelSettings::default()),
        Actor::new(&resources, &level, "scarecrow.gltf", ModelSettings::default().vertex_layout(skinned_layout())),
    ];
    level.include_view(camera);
    loading_screen(&resources, &level)?;

    for tick in 0.. {
        let frame = resources.begin_frame(&[camera]);
        if tick == 0 {
            println!("the first frame is {}", frame.coverage());
            // The player has opened the settings.
            resources.set_max_texture_size(std::env::args().nth(1).map(|text| text.parse::<u32>()).transpose()?);
        }
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = renderer.screen.pass(&mut encoder, 1.0);
        for actor in &mut actors {
            let unbound = &frame.get(actor.model).map_or(&[][..], Model::materials)[actor.materials.len()..];
            actor.materials.extend(unbound.iter().map(|material| renderer.bind(&resources, material)));
            if tick <= 30 {
                actor.animate(&frame, tick as f32 / 30.0);
            }
            renderer.draw(&mut pass, &frame, actor, projection * view);
        }
        drop(pass);
        queue.submit([encoder.finish()]);
        // A window would wait for its swap chain here.
        device.poll(wgpu::PollType::wait_indefinitely())?;
        if tick > 30 && frame.is_settled() {
            println!("textures take {} bytes", resources.usage().domain(resident::Domain::Textures).resident.get());
            break;
        }
    }
    Ok(renderer.screen.screenshot()?.save("shipping.png")?)
}
