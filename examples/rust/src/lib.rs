//! The C API of LiteRT-LM, as the bundle's own header declares it.
#![allow(non_upper_case_globals, non_camel_case_types)]

include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
