package join

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// timestamps are the forms of one second.
var timestamps = []string{
	"2030-01-02T03:04:05Z",
	"2030-01-02t03:04:05z",
	"2030-01-02 03:04:05+00:00",
	"2030-01-02 03:04:05",
	"2030-01-02T03:04:05",
	"2030-1-2 \t 3:04:05.",
	"2030-01-02 03:04:05.000000000 Z",
	"2030-01-01 22:04:05.10 -5",
	"2030-01-01t22:04:05.10-05:00",
	"2030-01-02 08:34:05 +5:30",
	"2030-01-02 08:34:05 +0530",
	"2030-01-02T13:04:05+10",
	"!!timestamp 2030-01-02 03:04:05Z",
	"'2030-01-02 03:04:05'",
}

// upToExpiry returns a file that stops before the value of expiresAt.
func upToExpiry(g Gomega) string {
	_, text := sample(g)
	before, _, _ := strings.Cut(text, "expiresAt: ")
	return before + "expiresAt: "
}

func TestEveryTimestampOfYAMLIsRead(t *testing.T) {
	g := NewWithT(t)
	start := upToExpiry(g)
	expectRead := func(text string, want time.Time) {
		file, err := ReadFile(strings.NewReader(start + text))
		g.Expect(err).NotTo(HaveOccurred(), text)
		g.Expect(file.Expiry()).To(BeTemporally("==", want), text)
	}
	second := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	for _, form := range timestamps {
		expectRead(form+"\n", second)
	}
	expectRead("2030-01-02\n", time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC))
	// A shell's $(...) drops the last line break.
	expectRead("2030-01-02 03:04:05+00:00", second)
	expectRead("2030-01-02T03:04:05Z", second)
	expectRead(`"2030-01-02 03:04:05"`, second)
}

func TestAFileCutInAnyTimestampIsRefused(t *testing.T) {
	g := NewWithT(t)
	start := upToExpiry(g)
	for _, form := range timestamps {
		for length := range len(form) {
			g.Expect(ReadFile(strings.NewReader(start+form[:length]))).Error().To(
				MatchError(ContainSubstring("truncated")), "cut to %q", form[:length])
		}
	}
}

func TestWhatIsNoTimestampIsRefused(t *testing.T) {
	g := NewWithT(t)
	start := upToExpiry(g)
	for _, form := range []string{"2030-02-30", "2030-01-02 25:00:00", "2030-01-02 03:04", "01/02/2030", "1893553445"} {
		g.Expect(ReadFile(strings.NewReader(start+form+"\n"))).Error().To(
			MatchError(ContainSubstring("not a time")), form)
	}
}
