//! The parts that a key's label can name, by index or by name.

use resident_core::error::{Error, ErrorKind, Result};

use super::Document;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Scene(usize),
    Node(usize),
    Mesh(usize),
    /// Of a mesh.
    Primitive(usize, usize),
    Material(usize),
    Image(usize),
    Skin(usize),
    Animation(usize),
}

fn find<T>(items: &[T], name_of: impl Fn(&T) -> &Option<String>, kind: &str, wanted: &str) -> Result<usize> {
    let by_index = wanted.parse().ok().filter(|&index: &usize| index < items.len());
    by_index.or_else(|| items.iter().position(|item| name_of(item).as_deref() == Some(wanted))).ok_or_else(|| {
        let names: Vec<_> = items.iter().filter_map(|item| name_of(item).as_deref()).take(8).collect();
        let such_as =
            if names.is_empty() { String::new() } else { format!(", with names such as {}", names.join(", ")) };
        Error::new(ErrorKind::NotFound, format!("the file has no {kind} `{wanted}`. It has {}{such_as}", items.len()))
    })
}

impl Part {
    pub fn named(document: &Document, label: &str) -> Result<Self> {
        let root = &document.root;
        let (kind, wanted) = label.split_once('/').unwrap_or((label, "0"));
        let mesh = |wanted| find(&root.meshes, |it| &it.name, kind, wanted);
        match kind {
            "scene" => find(&root.scenes, |it| &it.name, kind, wanted).map(Self::Scene),
            "node" => find(&root.nodes, |it| &it.name, kind, wanted).map(Self::Node),
            "mesh" => mesh(wanted).map(Self::Mesh).or_else(|error| {
                let (wanted, primitive) = wanted.rsplit_once('/').ok_or(error)?;
                let mesh = mesh(wanted)?;
                find(&root.meshes[mesh].primitives, |_| &None, "primitive", primitive)
                    .map(|it| Self::Primitive(mesh, it))
            }),
            "material" => find(&root.materials, |it| &it.name, kind, wanted).map(Self::Material),
            "image" => find(&root.images, |it| &it.name, kind, wanted).map(Self::Image),
            "skin" => find(&root.skins, |it| &it.name, kind, wanted).map(Self::Skin),
            "animation" => find(&root.animations, |it| &it.name, kind, wanted).map(Self::Animation),
            _ => {
                Err(Error::invalid("a label starts with scene/, node/, mesh/, material/, image/, skin/ or animation/"))
            }
        }
    }
}
