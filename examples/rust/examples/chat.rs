//! A chat with a model: `cargo run --example chat MODEL.litertlm`, and then one message a line.
//! It is written for the C API of LiteRT-LM 0.19 and newer.

use litert_lm_sys::*;
use serde_json::{json, Value};
use std::ffi::{c_int, CStr, CString};
use std::ptr::{null, null_mut};
use std::{env, error::Error, io};

fn check(status: c_int) -> Result<(), String> {
    if status == kLiteRtLmStatusOk as c_int {
        return Ok(());
    }
    let message = unsafe { litert_lm_get_last_error_message().as_ref() };
    let message = message.map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
    Err(format!("status {status}: {}", message.unwrap_or_default()))
}

fn main() -> Result<(), Box<dyn Error>> {
    let model = CString::new(env::args().nth(1).ok_or("usage: chat MODEL.litertlm")?)?;
    let (cpu, no_context) = (CString::new("cpu")?, CString::new("{}")?);
    let [mut settings, mut engine, mut config, mut conversation] = [null_mut(); 4];
    unsafe {
        check(litert_lm_set_min_log_level(kLiteRtLmLogSeverityError as c_int))?;
        let (model, cpu) = (model.as_ptr(), cpu.as_ptr());
        check(litert_lm_engine_settings_create(model, cpu, null(), null(), &mut settings))?;
        check(litert_lm_engine_create(settings, &mut engine))?;
        check(litert_lm_conversation_config_create(&mut config))?;
        check(litert_lm_conversation_create(engine, config, &mut conversation))?;

        for line in io::stdin().lines() {
            let message = json!({"role": "user", "content": [{"type": "text", "text": line?}]});
            let message = CString::new(message.to_string())?;
            let (mut response, mut text) = (null_mut(), null());
            check(litert_lm_conversation_send_message(
                conversation,
                message.as_ptr(),
                no_context.as_ptr(),
                null_mut(),
                &mut response,
            ))?;
            check(litert_lm_json_response_get_string(response, &mut text))?;
            let reply: Value = serde_json::from_slice(CStr::from_ptr(text).to_bytes())?;
            litert_lm_json_response_delete(response);
            println!("{}", reply["content"][0]["text"].as_str().unwrap_or_default());
        }

        litert_lm_conversation_delete(conversation);
        litert_lm_conversation_config_delete(config);
        litert_lm_engine_delete(engine);
        litert_lm_engine_settings_delete(settings);
    }
    Ok(())
}
