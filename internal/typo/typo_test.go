package typo

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestNearest(t *testing.T) {
	known := []string{"*", "east", "local", "north-1", "north-12", "west"}
	for word, meant := range map[string]string{
		"locl": "local", "lcoal": "local", "LOCAL": "local", "wset": "west", "nroth-12": "north-12",
		"best": "west", "x": "", "": "", "south": "", "fest1234": "",
	} {
		NewWithT(t).Expect(Nearest(word, known)).To(Equal(meant), word)
	}
}
