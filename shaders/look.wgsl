// Shows a part of one level of a texture as 8-bit sRGB. `Picture` and `fetch` are put in front, for its dimension and type.

struct Look {
    // The corners of the part, in texture coordinates.
    window: vec4f,
    // Each row picks one of the channels that are shown.
    channels: mat4x4f,
    gain: f32,
    // 1 if the values are linear light.
    is_light: f32,
    // 1 if alpha lets a checker through.
    has_alpha: f32,
    level: u32,
    layer: u32,
}

@group(0) @binding(0) var<uniform> look: Look;
@group(0) @binding(1) var picture: Picture;
@group(0) @binding(2) var nearest: sampler;

fn texel(uv: vec2f) -> vec2u {
    let size = textureDimensions(picture, look.level).xy;
    return min(vec2u(uv * vec2f(size)), size - 1);
}

fn ray(uv: vec2f) -> vec3f {
    let at = uv * 2.0 - 1.0;
    var faces = array(
        vec3f(1.0, -at.y, -at.x), vec3f(-1.0, -at.y, at.x),
        vec3f(at.x, 1.0, at.y), vec3f(at.x, -1.0, -at.y),
        vec3f(at.x, -at.y, 1.0), vec3f(-at.x, -at.y, -1.0),
    );
    return faces[look.layer % 6];
}

struct Fragment {
    @builtin(position) pixel: vec4f,
    @location(0) uv: vec2f,
}

@vertex
fn cover(@builtin(vertex_index) index: u32) -> Fragment {
    let corner = vec2f(f32(index & 1), f32(index >> 1)) * 2.0;
    return Fragment(vec4f(corner * vec2f(2.0, -2.0) + vec2f(-1.0, 1.0), 0.0, 1.0), mix(look.window.xy, look.window.zw, corner));
}

@fragment
fn show(in: Fragment) -> @location(0) vec4f {
    let value = clamp(fetch(in.uv), vec4f(-1e30), vec4f(1e30));
    let color = saturate((value * look.channels).rgb * look.gain);
    let encoded = select(1.055 * pow(color, vec3f(1.0 / 2.4)) - 0.055, color * 12.92, color < vec3f(0.0031308));
    let square = vec2u(in.pixel.xy) / 8;
    let checker = vec3f(0.4 + 0.2 * f32((square.x + square.y) % 2));
    return vec4f(mix(checker, mix(color, encoded, look.is_light), mix(1.0, saturate(value.a), look.has_alpha)), 1.0);
}
