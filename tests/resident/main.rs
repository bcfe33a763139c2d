//! Tests through the public API and the command, on a real adapter. Without one they fail.

mod bad_files;
mod bind_groups;
mod budget;
mod command;
mod corpus;
mod demo_world;
mod examples;
mod fallbacks;
mod fences;
mod identity;
mod layering;
mod models;
mod streaming;
mod support;
mod textures;
