//! Markup in which text can only be text.

use std::fmt::{Display, Write as _};

use base64::Engine as _;

/// Of a longer text, the middle is left out.
const MOST_CHARACTERS: usize = 600;
/// Eight pictures of this size, in Base64, are under 4 MiB.
const PICTURE_BYTES: usize = 360 << 10;
const PICTURE_SIDE: u32 = 960;

pub fn escape(text: impl Display) -> String {
    let mut characters: Vec<_> = text.to_string().chars().collect();
    if characters.len() > MOST_CHARACTERS {
        characters.splice(MOST_CHARACTERS / 2..characters.len() - MOST_CHARACTERS / 2, ['…']);
    }
    let escaped = |c: char| match c {
        '<' | '>' | '&' | '"' | '\'' => format!("&#{};", u32::from(c)),
        c if c.is_control() => c.escape_debug().to_string(),
        c => c.into(),
    };
    characters.into_iter().map(escaped).collect()
}

#[derive(Default)]
pub struct Html(pub String);

impl Html {
    /// Only a literal can be markup.
    pub fn raw(&mut self, markup: &'static str) -> &mut Self {
        self.0 += markup;
        self
    }

    /// `tag` may have attributes.
    pub fn element(&mut self, tag: &'static str, text: impl Display) -> &mut Self {
        // A figure stays on one line with its unit.
        let glue = |text: String, unit| text.replace(&format!(" {unit}"), &format!("\u{a0}{unit}"));
        let text = ["B ", "KiB", "MiB", "GiB", "ms"].into_iter().fold(text.to_string(), glue);
        let _ = writeln!(self.0, "<{tag}>{}</{}>", escape(text), tag.split(' ').next().unwrap_or(tag));
        self
    }

    pub fn table<const N: usize>(&mut self, head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        self.raw("<table><tr>");
        for name in head.iter().filter(|_| head != [""; N]) {
            _ = self.element("th", name);
        }
        for row in rows {
            self.raw("<tr>");
            for cell in row.iter() {
                let is_figure = cell.starts_with(|it: char| it.is_ascii_digit()) && cell.len() <= 12;
                _ = self.element(if is_figure { r#"td class="figure""# } else { "td" }, cell);
            }
        }
        self.raw("</table>\n");
    }

    pub fn picture(&mut self, picture: &image::RgbaImage, description: &str) -> anyhow::Result<()> {
        let picture = image::DynamicImage::from(picture.clone());
        let mut jpeg = Vec::new();
        let mut side = PICTURE_SIDE.min(picture.width().max(picture.height()));
        while jpeg.is_empty() || jpeg.len() > PICTURE_BYTES {
            jpeg.clear();
            let smaller = picture.resize(side, side, image::imageops::Triangle).into_rgb8();
            image::codecs::jpeg::JpegEncoder::new_with_quality(&mut jpeg, 85).encode_image(&smaller)?;
            side = side * 3 / 4;
        }
        let data = base64::engine::general_purpose::STANDARD.encode(jpeg);
        Ok(writeln!(self.0, r#"<img alt="{}" src="data:image/jpeg;base64,{data}">"#, escape(description))?)
    }
}
