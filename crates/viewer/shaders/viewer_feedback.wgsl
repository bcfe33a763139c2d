// The viewer's feedback: a depth prepass and a pass that counts, both at a fraction of the picture's resolution. It follows
// `feedback.wgsl` and `viewer.wgsl`.

@group(2) @binding(0) var<storage, read_write> resident_counts: array<atomic<u32>>;
@group(2) @binding(1) var nearest: texture_2d<f32>;

fn is_solid(in: Fragment) -> bool {
    return base_color(in).a >= material.alpha_cutoff;
}

@fragment
fn depth_opaque() {}

@fragment
fn depth_masked(in: Fragment) {
    if !is_solid(in) {
        discard;
    }
}

// Two bits for each axis say whether it clamps, repeats or mirrors.
fn wrapped(at: vec2f, texture: u32) -> vec2f {
    let modes = (vec2u(u32(material.uv_rows[2 * texture + 1].w)) >> vec2u(0, 2)) & vec2u(3);
    let mirrored = 1.0 - abs(2.0 * fract(at / 2.0) - 1.0);
    return select(select(saturate(at), fract(at), modes == vec2u(1)), mirrored, modes == vec2u(2));
}

fn count_texture(in: Fragment, texture: u32, size: vec2u, pixels: u32) {
    let at = uv(in, texture);
    let index = material.feedback[texture / 4][texture % 4];
    let dx = dpdx(at) / camera.coarseness.x;
    let dy = dpdy(at) / camera.coarseness.y;
    if is_tiled(texture) {
        resident_count_tiles_grad(index, size, wrapped(at, texture), dx, dy, 1.0, pixels);
    } else {
        resident_count_grad(index, size, dx, dy, 1.0, pixels);
    }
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
