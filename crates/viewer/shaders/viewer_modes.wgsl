// The viewer's diagrams of residency. It follows `viewer.wgsl`.

// The side of the largest level in a texture's tail, which is never given up.
const TAIL_SIDE = 64.0;

// For one texture: whether it is shown, its finest resident level, the levels that this pixel lacks, and those that it has to spare.
fn rate(in: Fragment, texture: u32, size: vec2u) -> vec4f {
    let texels = uv(in, texture) * vec2f(size);
    // What a trilinear sampler asks of the levels that are there. Below 0 it would like a finer one.
    let lod = floor(log2(max(max(length(dpdx(texels)), length(dpdy(texels))), 1e-9)));
    let finest = f32((in.status.x >> (4 * texture)) & 15);
    let above_tail = max(ceil(log2(f32(max(size.x, size.y)) / TAIL_SIDE)), 0.0);
    let lacks = select(clamp(-lod, 0.0, finest), 15.0, finest == 15.0);
    return vec4f(1.0, finest, lacks, clamp(lod, 0.0, above_tail)) * f32((in.status.y >> texture) & 1);
}

// The worst of the material's textures in each.
fn rate_all(in: Fragment) -> vec4f {
    let color = max(rate(in, 0, textureDimensions(base_color_map)), rate(in, 4, textureDimensions(emissive_map)));
    let data = max(rate(in, 2, textureDimensions(metallic_roughness_map)), rate(in, 3, textureDimensions(occlusion_map)));
    return max(max(color, data), rate(in, 1, textureDimensions(normal_map)));
}

// Only edges are shaded, so that shapes show and colours stay those of the legend.
fn paint(in: Fragment, swatch: f32) -> vec4f {
    let alpha = material.base_color.a * in.color.a * textureSample(base_color_map, base_color_sampler, uv(in, 0)).a;
    if alpha < material.alpha_cutoff {
        discard;
    }
    let cover = select(1.0, alpha, material.blended > 0.5);
    let encoded = camera.palette[u32(swatch)].rgb;
    let color = select(pow((encoded + 0.055) / 1.055, vec3f(2.4)), encoded / 12.92, encoded < vec3f(0.04045));
    let light = 0.6 + 0.4 * smoothstep(0.0, 0.7, abs(dot(unit(in.normal), unit(in.from_eye))));
    return vec4f(color * light * cover, cover);
}

fn count_on_ramp(in: Fragment, rating: vec4f, value: f32) -> vec4f {
    let last = camera.palette[0].w;
    return paint(in, select(last, min(value, last - 1.0), rating.x > 0.0));
}

@fragment
fn show_level(in: Fragment) -> @location(0) vec4f {
    let rating = rate_all(in);
    return count_on_ramp(in, rating, rating.y);
}

@fragment
fn show_shortfall(in: Fragment) -> @location(0) vec4f {
    let rating = rate_all(in);
    return count_on_ramp(in, rating, rating.z);
}

@fragment
fn show_waste(in: Fragment) -> @location(0) vec4f {
    let rating = rate_all(in);
    return count_on_ramp(in, rating, rating.w);
}

@fragment
fn show_fallbacks(in: Fragment) -> @location(0) vec4f {
    return paint(in, f32(in.status.z));
}

@fragment
fn black() -> @location(0) vec4f {
    return vec4f(0.0, 0.0, 0.0, 1.0);
}
