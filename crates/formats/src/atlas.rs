//! Sprite sheets in the JSON of TexturePacker and Aseprite, with frames as a hash or as an array.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use resident_core::budget::Limits;
use resident_core::error::{Error, Result};
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::json;
use crate::assets::{Sprite, SpriteAnimation};

/// For the frames of animations that have no time of their own.
const USUAL_DURATION: Duration = Duration::from_millis(100);

pub struct Sheet {
    pub image: Option<String>,
    pub sprites: Vec<Sprite>,
    pub animations: Vec<SpriteAnimation>,
}

#[derive(Deserialize)]
struct File {
    frames: Value,
    #[serde(default)]
    meta: Meta,
    #[serde(default)]
    animations: BTreeMap<String, Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Meta {
    image: Option<String>,
    size: Option<Size>,
    frame_tags: Vec<Tag>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Frame {
    #[serde(default)]
    filename: String,
    /// With the sprite's own width and height, even where it is rotated.
    frame: Rectangle,
    #[serde(default)]
    rotated: bool,
    sprite_source_size: Option<Point>,
    source_size: Option<Size>,
    #[serde(alias = "anchor")]
    pivot: Option<Point>,
    duration: Option<f64>,
}

#[derive(Deserialize)]
struct Rectangle {
    #[serde(deserialize_with = "texels")]
    x: u32,
    #[serde(deserialize_with = "texels")]
    y: u32,
    #[serde(deserialize_with = "texels")]
    w: u32,
    #[serde(deserialize_with = "texels")]
    h: u32,
}

#[derive(Deserialize)]
struct Size {
    #[serde(deserialize_with = "texels")]
    w: u32,
    #[serde(deserialize_with = "texels")]
    h: u32,
}

/// Packers that scale a sheet write fractions.
fn texels<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    u32::try_from(f64::deserialize(deserializer)?.floor() as i64).map_err(serde::de::Error::custom)
}

#[derive(Deserialize)]
struct Point {
    x: f32,
    y: f32,
}

#[derive(Deserialize)]
struct Tag {
    name: String,
    from: usize,
    to: usize,
    #[serde(default)]
    direction: String,
    /// Aseprite writes the number as a string.
    #[serde(default)]
    repeat: Value,
}

/// The names of a hash of frames in the file's order, which `serde_json::Value` forgets.
#[derive(Deserialize)]
struct Order {
    #[serde(deserialize_with = "keys")]
    frames: Vec<String>,
}

fn keys<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    struct Keys;
    impl<'de> Visitor<'de> for Keys {
        type Value = Vec<String>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
            std::iter::from_fn(|| map.next_entry().map(|it| it.map(|(key, IgnoredAny)| key)).transpose()).collect()
        }
    }
    deserializer.deserialize_map(Keys)
}

/// A name's text and its numbers in turn, so that `run 2` sorts before `run 10`.
fn natural(name: &str) -> Vec<(String, u128)> {
    let runs = name.as_bytes().chunk_by(|a, b| !a.is_ascii_digit() || b.is_ascii_digit()).map(String::from_utf8_lossy);
    let split = |run: &str| {
        let text = run.trim_end_matches(|it: char| it.is_ascii_digit());
        (text.to_owned(), run[text.len()..].parse().unwrap_or(0))
    };
    runs.map(|run| split(&run)).collect()
}

fn frames_of(text: &str, frames: Value, has_tags: bool) -> Result<Vec<Frame>> {
    let Value::Object(mut hash) = frames else { return json::convert(frames, "list of frames") };
    let mut names = serde_json::from_str::<Order>(text).map_err(|error| json::syntax_error(&error))?.frames;
    // Tags count frames in the file's order. Where names differ only by numbers, those are the order too, and they
    // survive a tool that sorts keys.
    let texts = |name: &String| natural(name).into_iter().map(|(text, _)| text).collect::<Vec<_>>();
    if !has_tags || names.windows(2).all(|pair| texts(&pair[0]) == texts(&pair[1])) {
        names.sort_by_cached_key(|name| (natural(name), name.clone()));
    }
    let frames = names.into_iter().filter_map(|name| hash.remove_entry(&name));
    frames
        .map(|(filename, frame)| {
            Ok(Frame { filename: filename.clone(), ..json::convert(frame, &format!("frame `{filename}`"))? })
        })
        .collect()
}

fn sprite_of(frame: Frame, sheet: Option<&Size>) -> Result<Sprite> {
    let Frame { filename: name, frame: Rectangle { x, y, w, h }, rotated, .. } = frame;
    let [width, height] = if rotated { [h, w] } else { [w, h] };
    let [right, bottom] = sheet.map_or([u32::MAX; 2], |sheet| [sheet.w, sheet.h]).map(u64::from);
    if u64::from(x) + u64::from(width) > right || u64::from(y) + u64::from(height) > bottom {
        return Err(Error::invalid(format!("the frame `{name}` reaches outside the sheet of {right}x{bottom}")));
    }
    let duration = frame.duration.map(|ms| Duration::try_from_secs_f64(ms.min(1e9) / 1e3)).transpose();
    Ok(Sprite {
        position: [x, y],
        size: [w, h],
        rotated,
        offset: frame.sprite_source_size.map_or([0; 2], |it| [it.x, it.y].map(|it| it.floor() as i32)),
        source_size: frame.source_size.map_or([w, h], |it| [it.w, it.h]),
        pivot: frame.pivot.map(|it| [it.x, it.y]),
        duration: duration.map_err(|_| Error::invalid(format!("the frame `{name}` has a negative duration")))?,
        name,
    })
}

pub fn parse(text: &str, limits: &Limits) -> Result<Sheet> {
    let mut file = json::lenient(text)?;
    // Phaser's layout has a list of sheets.
    match file.get("textures").and_then(Value::as_array).map(Vec::as_slice) {
        Some([sheet]) => {
            let meta = serde_json::json!({"image": sheet["image"], "size": sheet["size"]});
            file = serde_json::json!({"frames": sheet["frames"], "meta": meta});
        }
        Some([_, _, ..]) => return Err(Error::unsupported("it has several sheets. Export an atlas for each")),
        _ => {}
    }
    let File { frames, meta, animations: listed } = json::convert(file, "atlas")?;
    let frames = frames_of(text, frames, !meta.frame_tags.is_empty())?;
    limits.check_count(frames.len(), "sprites")?;
    let sprites = frames.into_iter().map(|frame| sprite_of(frame, meta.size.as_ref())).collect::<Result<Vec<_>>>()?;

    let mut total = 0;
    let mut animation = |name, order: Vec<usize>, loops| {
        total += order.len();
        limits.check_count(total, "frames of animation")?;
        let frames =
            order.into_iter().map(|index| (index, sprites[index].duration.unwrap_or(USUAL_DURATION))).collect();
        Ok::<_, Error>(SpriteAnimation { name, frames, loops })
    };
    let mut animations = Vec::new();
    for tag in &meta.frame_tags {
        if tag.from > tag.to || tag.to >= sprites.len() {
            let Tag { name, from, to, .. } = tag;
            return Err(Error::invalid(format!(
                "the tag `{name}` runs from frame {from} to {to}, and there are {}",
                sprites.len()
            )));
        }
        let (order, loops) = order_of(tag, limits)?;
        animations.push(animation(tag.name.clone(), order, loops)?);
    }
    let indices: HashMap<_, _> = sprites.iter().enumerate().map(|(index, sprite)| (&sprite.name, index)).collect();
    for (name, frames) in listed {
        let missing =
            |frame| Error::invalid(format!("the animation `{name}` has the frame `{frame}`, which is not there"));
        let order = frames
            .iter()
            .map(|frame| indices.get(frame).copied().ok_or_else(|| missing(frame)))
            .collect::<Result<_>>()?;
        animations.push(animation(name, order, true)?);
    }
    if animations.is_empty() && sprites.iter().any(|sprite| sprite.duration.is_some()) {
        animations.push(animation("all".into(), (0..sprites.len()).collect(), true)?);
    }
    Ok(Sheet { image: meta.image, sprites, animations })
}

/// The frames that a tag plays, and whether they then start again. Each way of a ping-pong counts as one repeat.
fn order_of(tag: &Tag, limits: &Limits) -> Result<(Vec<usize>, bool)> {
    let repeats = tag.repeat.as_u64().or_else(|| tag.repeat.as_str()?.parse().ok()).filter(|&count| count > 0);
    let mut pass: Vec<_> = (tag.from..=tag.to).collect();
    let bounces = tag.direction.starts_with("pingpong") && tag.from < tag.to;
    if tag.direction.ends_with("reverse") {
        pass.reverse();
    }
    let passes = repeats.map_or(1 + usize::from(bounces), |count| usize::try_from(count).unwrap_or(usize::MAX));
    limits.check_count(passes.saturating_mul(pass.len()), "frames of animation")?;
    let mut order = pass.clone();
    for _ in 1..passes {
        if bounces {
            pass.reverse();
        }
        order.extend(&pass[usize::from(bounces)..]);
    }
    order.truncate(order.len() - usize::from(bounces && repeats.is_none()));
    Ok((order, repeats.is_none()))
}
