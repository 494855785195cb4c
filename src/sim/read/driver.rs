//! The functions that NVIDIA's driver gives to device code.

use crate::{
    emit::format::Class,
    sim::{
        code::{builder::Builder, instruction::Reg, service::Host},
        fault::{FaultKind, Stop},
        ops::{
            bits::from_bytes,
            print::{convert, render, text_at},
        },
    },
};

/// A call's results, if the driver has a function of this name and that many arguments.
pub fn call(b: &mut Builder, name: &str, arguments: &[Reg]) -> Option<Vec<Reg>> {
    Some(match (name, arguments.len()) {
        ("vprintf", 2) => b.service(arguments, 1, |host, inputs, outputs| {
            outputs[0] = vprintf(host, inputs[0], inputs[1])?;
            Ok(())
        }),
        ("__assertfail", 5) => b.service(arguments, 0, |host, inputs, _| {
            let [condition, file, function] = [0, 1, 3].map(|index| text_at(host, inputs[index]));
            let message =
                format!("{}:{}: {}: Assertion `{}` failed.", file?, inputs[2], function?, condition?);
            Err(Stop(FaultKind::Assertion, message))
        }),
        ("malloc", 1) => b.service(arguments, 1, |host, inputs, outputs| {
            outputs[0] = host.allocate(inputs[0]);
            Ok(())
        }),
        ("free", 1) => b.service(arguments, 0, |host, inputs, _| host.free(inputs[0])),
        _ => return None,
    })
}

/// Returns the number of arguments that it used, each aligned to its size.
fn vprintf(host: &mut dyn Host, format: u64, mut arguments: u64) -> Result<u64, Stop> {
    let (format, mut count) = (text_at(host, format)?, 0);
    let text = render(&format, |conversion| {
        let is_long = conversion.long || matches!(conversion.class, Class::Float | Class::Pointer);
        let bytes: u64 = if is_long { 8 } else { 4 };
        let address = arguments.div_ceil(bytes).wrapping_mul(bytes);
        (arguments, count) = (address.wrapping_add(bytes), count + 1);
        Ok(convert(conversion, from_bytes(host.read(address, bytes)?)))
    })?;
    host.print(&text).map(|()| count)
}
