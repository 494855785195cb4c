//! Each layer imports only from those below it.
