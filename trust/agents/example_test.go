package agents_test

import (
	"fmt"
	"log"

	"github.com/trustgate/trustgate/trust/agents"
)

func ExampleLoad() {
	known, err := agents.Load(agents.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(agents.Named(known, "kilo").Commands)
	// Output: [kilo kilocode]
}

func ExampleParse() {
	_, err := agents.Parse("myagent.toml", []byte(`schema = 1
name = "myagent"
commands = ["claude"]
`))
	fmt.Println(err)
	// Output: myagent.toml:3: commands "claude" belongs to the built-in agent claude
}
