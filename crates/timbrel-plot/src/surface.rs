//! plotters' bitmap, with lettering of our own.
//!
//! plotters drops the space to the left of each letter and rounds its position, so that "cl" reads
//! as "d", and it sets text above its box.

use ab_glyph::{Font, FontRef, ScaleFont, point};
use plotters::prelude::*;
use plotters_backend::text_anchor::{HPos, VPos};
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingErrorKind,
};

pub(crate) const FONT_BYTES: &[u8] = epaint_default_fonts::UBUNTU_LIGHT;
/// The baseline that centres capitals in plotters' box, as a share of the font's size.
const BASELINE: f32 = 0.71;
/// The font is light, so its edges are darkened.
const INK_GAMMA: f32 = 0.7;

pub(crate) struct Surface<'a>(pub(crate) BitMapBackend<'a>);

type Fault = <BitMapBackend<'static> as DrawingBackend>::ErrorType;
type Drawn = Result<(), DrawingErrorKind<Fault>>;

impl DrawingBackend for Surface<'_> {
    type ErrorType = Fault;

    fn get_size(&self) -> (u32, u32) {
        self.0.get_size()
    }

    fn ensure_prepared(&mut self) -> Drawn {
        self.0.ensure_prepared()
    }

    fn present(&mut self) -> Drawn {
        self.0.present()
    }

    fn draw_pixel(&mut self, at: BackendCoord, colour: BackendColor) -> Drawn {
        self.0.draw_pixel(at, colour)
    }

    fn draw_line<S: BackendStyle>(
        &mut self,
        from: BackendCoord,
        to: BackendCoord,
        style: &S,
    ) -> Drawn {
        self.0.draw_line(from, to, style)
    }

    fn draw_rect<S: BackendStyle>(
        &mut self,
        from: BackendCoord,
        to: BackendCoord,
        style: &S,
        fill: bool,
    ) -> Drawn {
        self.0.draw_rect(from, to, style, fill)
    }

    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, at: BackendCoord) -> Drawn {
        let (width, height) = self.estimate_text_size(text, style)?;
        let font = FontRef::try_from_slice(FONT_BYTES).expect("the font is built in");
        let font = font.as_scaled(style.size() as f32);
        let mut x = match style.anchor().h_pos {
            HPos::Left => 0.0,
            HPos::Center => -0.5 * width as f32,
            HPos::Right => -(width as f32),
        };
        let top = match style.anchor().v_pos {
            VPos::Top => 0.0,
            VPos::Center => -0.5 * height as f32,
            VPos::Bottom => -(height as f32),
        };
        let baseline = (top + BASELINE * style.size() as f32).round();

        let (mut previous, mut outcome) = (None, Ok(()));
        for character in text.chars() {
            let mut glyph = font.scaled_glyph(character);
            x += previous
                .replace(glyph.id)
                .map_or(0.0, |previous| font.kern(previous, glyph.id));
            glyph.position = point(x, baseline);
            x += font.h_advance(glyph.id);
            let Some(outline) = font.outline_glyph(glyph) else {
                continue;
            };
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, coverage| {
                let (x, y) = style
                    .transform()
                    .transform(corner.x as i32 + x as i32, corner.y as i32 + y as i32);
                let mut ink = style.color();
                ink.alpha *= f64::from(coverage.min(1.0).powf(INK_GAMMA));
                if let Err(fault) = self.0.draw_pixel((at.0 + x, at.1 + y), ink) {
                    outcome = Err(fault);
                }
            });
        }
        outcome
    }
}
