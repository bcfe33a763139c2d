//! `bindgen WASM FOLDER` does what `wasm-bindgen --target web` does, in the version that the lock file has.

#[cfg(not(target_family = "wasm"))]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, wasm, folder] =
        <[_; 3]>::try_from(std::env::args().collect::<Vec<_>>()).map_err(|_| "usage: bindgen WASM FOLDER")?;
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    Ok(bindgen
        .input_path(wasm)
        .out_name("viewer")
        .web(true)?
        .omit_default_module_path(false)
        .remove_name_section(true)
        .generate(folder)?)
}

#[cfg(target_family = "wasm")]
fn main() {}
