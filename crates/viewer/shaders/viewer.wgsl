// The viewer's shading: glTF's metallic-roughness model under one sun and an analytic sky.

struct Camera {
    // The world is drawn about the eye, so this has no translation.
    clip_from_eye: mat4x4f,
    eye_from_clip: mat4x4f,
    // How many pixels of the picture one of the feedback spans, across and down.
    coarseness: vec4f,
    // The legend of a diagram.
    palette: array<vec4f, 8>,
}

struct Material {
    base_color: vec4f,
    emissive: vec3f,
    alpha_cutoff: f32,
    metallic: f32,
    roughness: f32,
    normal_scale: f32,
    occlusion_strength: f32,
    transmission: f32,
    unlit: f32,
    blended: f32,
    // Two rows for each texture. The first row's w is the UV set, and the second's has the wrap modes.
    uv_rows: array<vec4f, 10>,
    // For each texture, its index in the feedback, or one beyond all.
    feedback: array<vec4u, 2>,
}

@group(0) @binding(0) var<uniform> camera: Camera;

@group(1) @binding(0) var base_color_map: texture_2d<f32>;
@group(1) @binding(1) var base_color_sampler: sampler;
@group(1) @binding(2) var normal_map: texture_2d<f32>;
@group(1) @binding(3) var normal_sampler: sampler;
@group(1) @binding(4) var metallic_roughness_map: texture_2d<f32>;
@group(1) @binding(5) var metallic_roughness_sampler: sampler;
@group(1) @binding(6) var occlusion_map: texture_2d<f32>;
@group(1) @binding(7) var occlusion_sampler: sampler;
@group(1) @binding(8) var emissive_map: texture_2d<f32>;
@group(1) @binding(9) var emissive_sampler: sampler;
@group(1) @binding(10) var<uniform> material: Material;
@group(1) @binding(11) var base_color_pool: texture_2d_array<f32>;
@group(1) @binding(12) var base_color_table: texture_2d<u32>;
@group(1) @binding(13) var normal_pool: texture_2d_array<f32>;
@group(1) @binding(14) var normal_table: texture_2d<u32>;
@group(1) @binding(15) var metallic_roughness_pool: texture_2d_array<f32>;
@group(1) @binding(16) var metallic_roughness_table: texture_2d<u32>;
@group(1) @binding(17) var occlusion_pool: texture_2d_array<f32>;
@group(1) @binding(18) var occlusion_table: texture_2d<u32>;
@group(1) @binding(19) var emissive_pool: texture_2d_array<f32>;
@group(1) @binding(20) var emissive_table: texture_2d<u32>;

// A bit for each of the five textures that is tiled. The others do not pay for looking tiles up.
override TILED: u32 = 0;

const PI = 3.14159265;
const TO_SUN = vec3f(0.48, 0.64, 0.6);
const SUN = vec3f(3.1, 2.85, 2.45);
const ZENITH = vec3f(0.08, 0.24, 0.7);
const HORIZON = vec3f(0.74, 0.78, 0.84);
const GROUND = vec3f(0.24, 0.22, 0.2);

struct Vertex {
    @location(0) position: vec3f,
    @location(1) normal: vec4f,
    @location(2) tangent: vec4f,
    @location(3) uv0: vec2f,
    @location(4) uv1: vec2f,
    @location(5) color: vec4f,
    // The rows of the instance's transform.
    @location(6) row0: vec4f,
    @location(7) row1: vec4f,
    @location(8) row2: vec4f,
    // For diagrams: what the instance has resident.
    @location(9) status: vec4u,
}

struct Fragment {
    @builtin(position) clip: vec4f,
    @location(0) from_eye: vec3f,
    @location(1) normal: vec3f,
    @location(2) tangent: vec4f,
    @location(3) uvs: vec4f,
    @location(4) color: vec4f,
    @location(5) @interpolate(flat) status: vec4u,
}

fn unit(v: vec3f) -> vec3f {
    return v * inverseSqrt(max(dot(v, v), 1e-36));
}

@vertex
fn place(in: Vertex) -> Fragment {
    let linear = transpose(mat3x3f(in.row0.xyz, in.row1.xyz, in.row2.xyz));
    let mirror = sign(determinant(linear));
    let cofactors = mat3x3f(cross(linear[1], linear[2]), cross(linear[2], linear[0]), cross(linear[0], linear[1]));
    var out: Fragment;
    out.from_eye = linear * in.position + vec3f(in.row0.w, in.row1.w, in.row2.w);
    out.clip = camera.clip_from_eye * vec4f(out.from_eye, 1.0);
    out.normal = unit(cofactors * in.normal.xyz) * mirror;
    out.tangent = vec4f(unit(linear * in.tangent.xyz), in.tangent.w * mirror);
    out.uvs = vec4f(in.uv0, in.uv1);
    out.color = in.color;
    out.status = in.status;
    return out;
}

fn uv(in: Fragment, texture: u32) -> vec2f {
    let u = material.uv_rows[2 * texture];
    let v = material.uv_rows[2 * texture + 1];
    let chosen = vec3f(select(in.uvs.xy, in.uvs.zw, u.w > 0.5), 1.0);
    return vec2f(dot(u.xyz, chosen), dot(v.xyz, chosen));
}

fn is_tiled(texture: u32) -> bool {
    return ((TILED >> texture) & 1) == 1;
}

fn read(in: Fragment, texture: u32, map: texture_2d<f32>, pool: texture_2d_array<f32>, table: texture_2d<u32>, filtering: sampler) -> vec4f {
    if is_tiled(texture) {
        return resident_sample(map, pool, table, filtering, uv(in, texture));
    }
    return textureSample(map, filtering, uv(in, texture));
}

fn base_color(in: Fragment) -> vec4f {
    return material.base_color * in.color * read(in, 0, base_color_map, base_color_pool, base_color_table, base_color_sampler);
}

// The light from a direction; `blur` stands in for averaging over a lobe.
fn sky(up: f32, blur: f32) -> vec3f {
    let above = mix(HORIZON, ZENITH, sqrt(saturate(up)) * (1.0 - 0.55 * blur));
    return mix(GROUND, above, smoothstep(-0.12 - blur, blur, up));
}

fn tone_map(light: vec3f) -> vec3f {
    return 1.0 - exp(-1.35 * light);
}

fn shade(in: Fragment, front: bool) -> vec4f {
    let base = base_color(in);
    let bump = read(in, 1, normal_map, normal_pool, normal_table, normal_sampler).xy * 2.0 - 1.0;
    let surface = read(in, 2, metallic_roughness_map, metallic_roughness_pool, metallic_roughness_table, metallic_roughness_sampler);
    let open = mix(1.0, read(in, 3, occlusion_map, occlusion_pool, occlusion_table, occlusion_sampler).r, material.occlusion_strength);
    let glow = material.emissive * read(in, 4, emissive_map, emissive_pool, emissive_table, emissive_sampler).rgb;

    // z is worked out, so that two-channel normal maps shade as well.
    let along = unit(in.tangent.xyz);
    let across = cross(unit(in.normal), along) * in.tangent.w;
    let tilt = (along * bump.x + across * bump.y) * material.normal_scale;
    let n = unit(tilt + unit(in.normal) * sqrt(saturate(1.0 - dot(bump, bump)))) * select(-1.0, 1.0, front);
    let v = -unit(in.from_eye);
    let h = unit(v + TO_SUN);
    let n_v = saturate(dot(n, v)) + 1e-4;
    let n_l = saturate(dot(n, TO_SUN));
    let n_h = saturate(dot(n, h));

    let metallic = material.metallic * surface.b;
    let roughness = clamp(material.roughness * surface.g, 0.08, 0.999);
    let alpha = roughness * roughness;
    let diffuse = base.rgb * (1.0 - metallic) * (1.0 - material.transmission);
    let f0 = mix(vec3f(0.04), base.rgb, metallic);

    let spread = n_h * n_h * (alpha * alpha - 1.0) + 1.0;
    let distribution = alpha * alpha / (PI * spread * spread);
    let visibility = 0.5 / mix(2.0 * n_l * n_v, n_l + n_v, alpha);
    let fresnel = f0 + (1.0 - f0) * pow(1.0 - saturate(dot(v, h)), 5.0);
    let direct = (diffuse / PI + distribution * visibility * fresnel) * SUN * n_l;
    let mirrored = f0 + (max(vec3f(pow(1.0 - roughness, 3.0)), f0) - f0) * pow(saturate(1.0 - n_v), 5.0);
    let ambient = 0.6 * diffuse * sky(n.y, 1.0) + mirrored * sky(reflect(-v, n).y, alpha);
    // Not an early return: lavapipe compiles a shader again for each draw if it branches on a uniform.
    return vec4f(select(tone_map(direct + ambient * open + glow), base.rgb, material.unlit > 0.5), base.a);
}

@fragment
fn opaque(in: Fragment, @builtin(front_facing) front: bool) -> @location(0) vec4f {
    return vec4f(shade(in, front).rgb, 1.0);
}

// Apart from `opaque`, because a shader that may discard loses early depth testing.
@fragment
fn masked(in: Fragment, @builtin(front_facing) front: bool) -> @location(0) vec4f {
    let color = shade(in, front);
    if color.a < material.alpha_cutoff {
        discard;
    }
    return vec4f(color.rgb, 1.0);
}

// Premultiplied. Glass keeps its reflections and lets most of what is behind it through, unbent.
@fragment
fn blended(in: Fragment, @builtin(front_facing) front: bool) -> @location(0) vec4f {
    let color = shade(in, front);
    let cover = select(step(material.alpha_cutoff, color.a), color.a, material.blended > 0.5);
    return vec4f(color.rgb * cover, cover * (1.0 - 0.85 * material.transmission));
}

struct Backdrop {
    @builtin(position) clip: vec4f,
    @location(0) ray: vec3f,
}

@vertex
fn cover_screen(@builtin(vertex_index) index: u32) -> Backdrop {
    let corner = vec2f(f32(index & 1), f32(index >> 1)) * 4.0 - 1.0;
    return Backdrop(vec4f(corner, 0.0, 1.0), (camera.eye_from_clip * vec4f(corner, 1.0, 1.0)).xyz);
}

@fragment
fn backdrop(in: Backdrop) -> @location(0) vec4f {
    return vec4f(tone_map(sky(unit(in.ray).y, 0.0)), 1.0);
}
