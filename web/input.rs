//! Turns the mouse, fingers and keys on the picture into egui's events.

use std::cell::RefCell;
use std::rc::Rc;

use egui::{Event, Modifiers, PointerButton, TouchPhase};
use wasm_bindgen::JsCast as _;
use web_sys::{HtmlElement, KeyboardEvent, MouseEvent, PointerEvent, WheelEvent};

use crate::page;

#[derive(Clone, Default)]
pub struct Input(Rc<RefCell<Vec<Event>>>);

fn modifiers(event: &MouseEvent) -> Modifiers {
    Modifiers { ctrl: event.ctrl_key(), command: event.ctrl_key(), shift: event.shift_key(), ..Modifiers::NONE }
}

fn position(event: &MouseEvent) -> egui::Pos2 {
    egui::pos2(event.page_x() as f32, event.page_y() as f32)
}

impl Input {
    pub fn listen() -> Self {
        let input = Self::default();
        let phases = [
            ("pointerdown", TouchPhase::Start),
            ("pointermove", TouchPhase::Move),
            ("pointerup", TouchPhase::End),
            ("pointercancel", TouchPhase::Cancel),
        ];
        for (name, phase) in phases {
            input.on(name, move |event, events| hear_pointer(&event, phase, events));
        }
        input.on("pointerleave", |_: PointerEvent, events| events.push(Event::PointerGone));
        input.on("contextmenu", |event: MouseEvent, _| event.prevent_default());
        input.on("wheel", |event: WheelEvent, events| {
            event.prevent_default();
            let unit = if event.delta_mode() == WheelEvent::DOM_DELTA_PIXEL {
                egui::MouseWheelUnit::Point
            } else {
                egui::MouseWheelUnit::Line
            };
            let delta = -egui::vec2(event.delta_x() as f32, event.delta_y() as f32);
            // A mouse that has not moved since the page opened has told its place to nobody.
            events.push(Event::PointerMoved(position(&event)));
            events.push(Event::MouseWheel {
                unit,
                delta,
                phase: TouchPhase::Move,
                source: egui::MouseWheelSource::Unknown,
                modifiers: modifiers(&event),
            });
        });
        for (name, pressed) in [("keydown", true), ("keyup", false)] {
            input.on(name, move |event, events| hear_key(&event, pressed, events));
        }
        input.on("blur", |_: web_sys::Event, events| events.push(Event::WindowFocused(false)));
        input.on("focus", |_: web_sys::Event, events| events.push(Event::WindowFocused(true)));
        input
    }

    fn on<E: wasm_bindgen::JsCast + 'static>(&self, name: &str, hear: impl Fn(E, &mut Vec<Event>) + 'static) {
        let all = self.0.clone();
        page::listen("stage", name, move |event| {
            let mut events = Vec::new();
            hear(event, &mut events);
            all.borrow_mut().append(&mut events);
        });
    }

    pub fn take(&self) -> Vec<Event> {
        self.0.take()
    }
}

fn hear_pointer(event: &PointerEvent, phase: TouchPhase, events: &mut Vec<Event>) {
    let pos = position(event);
    if event.pointer_type() == "touch" {
        let id = egui::TouchId::from(event.pointer_id());
        events.push(Event::Touch { device_id: egui::TouchDeviceId(0), id, phase, pos, force: None });
    }
    if !event.is_primary() {
        return;
    }
    if phase == TouchPhase::Start {
        // A drag goes on beyond the picture.
        _ = page::element("stage").unchecked_into::<HtmlElement>().set_pointer_capture(event.pointer_id());
    }
    events.push(Event::PointerMoved(pos));
    if phase != TouchPhase::Move {
        let button = if event.button() > 0 { PointerButton::Secondary } else { PointerButton::Primary };
        events.push(Event::PointerButton {
            pos,
            button,
            pressed: phase == TouchPhase::Start,
            modifiers: modifiers(event),
        });
    }
}

fn hear_key(event: &KeyboardEvent, pressed: bool, events: &mut Vec<Event>) {
    let name = event.key();
    let modifiers = Modifiers { shift: event.shift_key(), ..Modifiers::NONE };
    events.push(Event::ModifiersChanged(modifiers));
    if pressed && (event.ctrl_key() || event.meta_key()) {
        return;
    }
    events.extend(egui::Key::from_name(&name).map(|key| Event::Key {
        key,
        physical_key: None,
        pressed,
        repeat: false,
        modifiers,
    }));
    if pressed && name.chars().count() == 1 {
        events.push(Event::Text(name));
    }
}
