// Command keypolicy prints the admission policy that warns of a label or an annotation which would do nothing.
package main

import (
	_ "embed"
	"log"
	"os"
	"text/template"

	"atoll.dev/atoll/internal/keys"
)

//go:embed policy.yaml.tmpl
var policy string

func main() {
	table := struct {
		OfUsers []keys.Key
		OfAtoll []string
	}{keys.OfUsers, keys.OfAtoll}
	if err := template.Must(template.New("policy").Parse(policy)).Execute(os.Stdout, table); err != nil {
		log.Fatal(err)
	}
}
