// The viewer's feedback: a depth prepass and a pass that counts, both at a fraction of the picture's resolution. It follows
// `feedback.wgsl` and `viewer.wgsl`.

@group(2) @binding(0) var<storage, read_write> resident_counts: array<atomic<u32>>;
@group(2) @binding(1) var nearest: texture_2d<f32>;

fn is_solid(in: Fragment) -> bool {
    let texel = textureSample(base_color_map, base_color_sampler, uv(in, 0));
    return material.base_color.a * in.color.a * texel.a >= material.alpha_cutoff;
}

@fragment
fn depth_opaque() {}

@fragment
fn depth_masked(in: Fragment) {
    if !is_solid(in) {
        discard;
    }
}

fn count_texture(in: Fragment, texture: u32, size: vec2u, pixels: u32) {
    let at = uv(in, texture);
    let index = material.feedback[texture / 4][texture % 4];
    resident_count_grad(index, size, dpdx(at) / camera.coarseness.x, dpdy(at) / camera.coarseness.y, 1.0, pixels);
}

fn count(in: Fragment, is_drawn: bool) {
    let is_visible = is_drawn && in.clip.z >= textureLoad(nearest, vec2u(in.clip.xy), 0).r * 0.99999;
    let pixels = select(0u, u32(round(camera.coarseness.x * camera.coarseness.y)), is_visible);
    count_texture(in, 0, textureDimensions(base_color_map), pixels);
    count_texture(in, 1, textureDimensions(normal_map), pixels);
    count_texture(in, 2, textureDimensions(metallic_roughness_map), pixels);
    count_texture(in, 3, textureDimensions(occlusion_map), pixels);
    count_texture(in, 4, textureDimensions(emissive_map), pixels);
}

@fragment
fn count_all(in: Fragment) {
    count(in, true);
}

@fragment
fn count_masked(in: Fragment) {
    count(in, is_solid(in));
}
