//! Runs small Bevy apps without a window, and looks at their pictures.

mod churn;
mod content;
mod demand;
mod game;
mod loading;
mod materials;
mod settings;
mod tiles;
mod unchanged;
