//! The functions that NVIDIA's driver gives to device code.

use crate::sim::{
    code::{builder::Builder, instruction::Reg, service::Host},
    fault::{FaultKind, Stop},
    ops::{
        bits::from_bytes,
        print::{Arguments, render, text_at},
    },
};

/// A call's results, if the driver has a function of this name and that many arguments.
pub fn call(b: &mut Builder, name: &str, arguments: &[Reg]) -> Option<Vec<Reg>> {
    Some(match (name, arguments) {
        ("vprintf", &[format, values]) => {
            b.service([format, values], |host, [format, values]| Ok([vprintf(host, format, values)?])).into()
        }
        ("__assertfail", &[condition, file, line, function, _]) => {
            let fail = |host: &mut dyn Host, [condition, file, line, function]: [u64; 4]| {
                let [condition, file, function] = [condition, file, function].map(|text| text_at(host, text));
                let message = format!("{}:{line}: {}: Assertion `{}` failed.", file?, function?, condition?);
                Err::<[u64; 0], _>(Stop(FaultKind::Assertion, message))
            };
            b.service([condition, file, line, function], fail).into()
        }
        ("malloc", &[bytes]) => b.service([bytes], |host, [bytes]| Ok([host.allocate(bytes)])).into(),
        ("free", &[address]) => {
            b.service([address], |host, [address]| host.free(address).map(|()| [])).into()
        }
        _ => return None,
    })
}

/// Returns the number of arguments that it used.
fn vprintf(host: &mut dyn Host, format: u64, address: u64) -> Result<u64, Stop> {
    let format = text_at(host, format)?;
    let mut arguments = InMemory { host, address, count: 0 };
    let text = render(&format, &mut arguments)?;
    arguments.host.print(&text).map(|()| arguments.count)
}

/// Arguments that are each aligned to their size.
struct InMemory<'a> {
    host: &'a mut dyn Host,
    address: u64,
    count: u64,
}

impl Arguments for InMemory<'_> {
    fn number(&mut self, bytes: u64) -> Result<Option<u64>, Stop> {
        let address = self.address.div_ceil(bytes).wrapping_mul(bytes);
        (self.address, self.count) = (address.wrapping_add(bytes), self.count + 1);
        Ok(Some(from_bytes(self.host.read(address, bytes)?)))
    }

    fn text(&mut self) -> Result<Option<String>, Stop> {
        match self.number(8)? {
            None | Some(0) => Ok(Some("(null)".into())),
            Some(address) => text_at(self.host, address).map(Some),
        }
    }
}
