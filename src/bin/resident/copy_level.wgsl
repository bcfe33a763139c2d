// Copies what a shader reads from the first layer of a texture's view to a target of the same size.

@group(0) @binding(0) var flat: texture_2d<f32>;
@group(0) @binding(1) var volume: texture_3d<f32>;

@vertex
fn cover_screen(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4f(vec2f(f32(index & 1), f32(index >> 1)) * 4.0 - 1.0, 0.0, 1.0);
}

@fragment
fn from_flat(@builtin(position) position: vec4f) -> @location(0) vec4f {
    return textureLoad(flat, vec2u(position.xy), 0);
}

@fragment
fn from_volume(@builtin(position) position: vec4f) -> @location(0) vec4f {
    return textureLoad(volume, vec3u(vec2u(position.xy), 0), 0);
}
