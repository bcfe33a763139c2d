/// WGSL that has compiled on the device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Shader {
    /// The text.
    pub source: String,
    /// What pipelines take.
    pub module: wgpu::ShaderModule,
}

impl Shader {
    /// For loaders.
    pub fn new(source: String, module: wgpu::ShaderModule) -> Self {
        Self { source, module }
    }
}
