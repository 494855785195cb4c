//! Inheritance between data entries.

/// Declares a struct of facts and its twin in which every field may be absent.
/// A data entry holds the twin; `over` fills its gaps from the parent, and
/// `complete` fails with the name of a field that nobody gave.
macro_rules! layered {
    (
        $(#[$meta:meta])*
        pub struct $name:ident / $layer:ident {
            $($(#[$field_meta:meta])* $vis:vis $field:ident: $type:ty $(= $default:expr)?,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_meta])* $vis $field: $type,)*
        }

        #[derive(Clone, Debug, Default, serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $layer {
            $(pub(crate) $field: Option<$type>,)*
        }

        impl $layer {
            pub(crate) fn over(&self, parent: &Self) -> Self {
                Self { $($field: self.$field.clone().or_else(|| parent.$field.clone()),)* }
            }

            pub(crate) fn complete(self) -> Result<$name, String> {
                Ok($name {
                    $($field: self.$field $(.or(Some($default)))?
                        .ok_or(concat!("`", stringify!($field), "` is missing"))?,)*
                })
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                $layer::deserialize(input)?.complete().map_err(serde::de::Error::custom)
            }
        }
    };
}

/// Serialises a type as the text of its `Display` and `FromStr`.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
                output.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

/// Reads a table of `data/`, as the build script left it. Tests read every one of them.
macro_rules! table {
    ($name:literal) => {
        rmp_serde::from_slice(include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".msgpack")))
            .expect("built-in data matches its schema")
    };
}

pub(crate) use {layered, serde_as_text, table};
