package adapter

import "github.com/trustgate/trustgate/trust/internal/parse"

// Literal is the item's value with its secrets. It is for starting what the item names, and is never shown or stored.
func (o Origin) Literal() *parse.Value { return o.value }
