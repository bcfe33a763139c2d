// Shows a rectangle of a tiled image as 8-bit sRGB. It follows `tiles.wgsl`.

struct Window {
    size: vec2u,
    // The upper left corner is so many whole texels, and a fraction.
    origin: vec2i,
    fraction: vec2f,
    texels_per_pixel: vec2f,
}

@group(0) @binding(0) var base: texture_2d<f32>;
@group(0) @binding(1) var filtering: sampler;
@group(0) @binding(2) var pool: texture_2d_array<f32>;
@group(0) @binding(3) var table: texture_2d<u32>;
@group(0) @binding(4) var<uniform> window: Window;

@vertex
fn cover(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4f(vec2f(f32(index & 1), f32(index >> 1)) * 4.0 - 1.0, 0.0, 1.0);
}

@fragment
fn show(@builtin(position) pixel: vec4f) -> @location(0) vec4f {
    let offset = window.fraction + pixel.xy * window.texels_per_pixel;
    let color = saturate(resident_sample_texel(base, pool, table, filtering, window.size, window.origin, offset));
    let encoded = select(1.055 * pow(color.rgb, vec3f(1.0 / 2.4)) - 0.055, color.rgb * 12.92, color.rgb < vec3f(0.0031308));
    return vec4f(encoded * color.a, color.a);
}
