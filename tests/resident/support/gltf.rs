//! Writes models.

use serde_json::{Value, json};

pub const CORNERS: [[f32; 3]; 4] = [[-1.0, -1.0, 0.0], [1.0, -1.0, 0.0], [1.0, 1.0, 0.0], [-1.0, 1.0, 0.0]];
pub const UVS: [[f32; 2]; 4] = [[0.0, 1.0], [1.0, 1.0], [1.0, 0.0], [0.0, 0.0]];

#[derive(Clone)]
pub struct Gltf {
    pub json: Value,
    pub buffer: Vec<u8>,
}

impl Gltf {
    pub fn new() -> Self {
        Self { json: json!({"asset": {"version": "2.0"}, "scenes": [{"nodes": []}]}), buffer: Vec::new() }
    }

    /// Appends to one of the file's arrays, and returns the index.
    pub fn add(&mut self, array: &str, item: Value) -> usize {
        let items = self.json.as_object_mut().unwrap().entry(array).or_insert(json!([])).as_array_mut().unwrap();
        items.push(item);
        items.len() - 1
    }

    pub fn view(&mut self, bytes: &[u8]) -> usize {
        let view = json!({"buffer": 0, "byteOffset": self.buffer.len(), "byteLength": bytes.len()});
        self.buffer.extend(bytes);
        self.buffer.resize(self.buffer.len().next_multiple_of(4), 0);
        self.add("bufferViews", view)
    }

    pub fn accessor<T: bytemuck::Pod>(&mut self, items: &[T], component: u32, kind: &str) -> usize {
        let view = self.view(bytemuck::cast_slice(items));
        self.add(
            "accessors",
            json!({"bufferView": view, "componentType": component, "type": kind, "count": items.len()}),
        )
    }

    pub fn floats<const N: usize>(&mut self, items: &[[f32; N]]) -> usize {
        self.accessor(items, 5126, ["SCALAR", "VEC2", "VEC3", "VEC4"][N - 1])
    }

    /// A square of side 2 that faces +z, without normals.
    pub fn square(&mut self) -> Value {
        let attributes = json!({"POSITION": self.floats(&CORNERS), "TEXCOORD_0": self.floats(&UVS)});
        json!({"attributes": attributes, "indices": self.accessor(&[0u16, 1, 2, 0, 2, 3], 5123, "SCALAR")})
    }

    /// What a material refers to a texture of `image` by.
    pub fn texture(&mut self, image: Value) -> Value {
        let source = self.add("images", image);
        json!({"index": self.add("textures", json!({"source": source}))})
    }

    /// Puts a primitive in the scene, on a node of its own.
    pub fn show(&mut self, primitive: Value, translation: [f32; 3]) -> usize {
        let mesh = self.add("meshes", json!({"primitives": [primitive]}));
        let node = self.add("nodes", json!({"mesh": mesh, "translation": translation}));
        self.json["scenes"][0]["nodes"].as_array_mut().unwrap().push(json!(node));
        node
    }

    pub fn show_square(&mut self, material: Value, translation: [f32; 3]) {
        let mut square = self.square();
        square["material"] = json!(self.add("materials", material));
        self.show(square, translation);
    }

    /// A square for each image, with that as its base colour.
    pub fn squares<S: AsRef<str>>(images: impl IntoIterator<Item = (S, [f32; 3])>) -> Self {
        let mut gltf = Self::new();
        for (uri, translation) in images {
            let texture = gltf.texture(json!({"uri": uri.as_ref()}));
            gltf.show_square(json!({"pbrMetallicRoughness": {"baseColorTexture": texture}}), translation);
        }
        gltf
    }

    /// The JSON of a file whose buffer is at `uri`.
    pub fn text(&self, uri: &str) -> String {
        let mut json = self.json.clone();
        json["buffers"] = json!([{"uri": uri, "byteLength": self.buffer.len()}]);
        json.to_string()
    }

    pub fn glb(&self) -> Vec<u8> {
        let mut file = self.clone();
        if file.json["buffers"].is_null() {
            file.json["buffers"] = json!([{"byteLength": self.buffer.len()}]);
        }
        let mut text = file.json.to_string().into_bytes();
        text.resize(text.len().next_multiple_of(4), b' ');
        let number = |number: usize| (number as u32).to_le_bytes();
        let total = 28 + text.len() + self.buffer.len();
        let binary = number(self.buffer.len());
        [b"glTF", &number(2), &number(total), &number(text.len()), b"JSON", &text[..], &binary, b"BIN\0", &self.buffer]
            .concat()
    }
}

impl From<Gltf> for Vec<u8> {
    fn from(model: Gltf) -> Self {
        model.glb()
    }
}
