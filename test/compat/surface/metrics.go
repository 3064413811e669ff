//go:build compat

package surface

import (
	"regexp"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

var metricInText = regexp.MustCompile("`(atoll_[a-z0-9_]+)`")

// DocumentedMetrics returns the names of the items that AddMetrics must come to find.
func DocumentedMetrics(docs string) []string {
	var names []string
	for _, match := range metricInText.FindAllStringSubmatch(docs, -1) {
		names = append(names, "metric "+match[1])
	}
	return names
}

// AddMetrics adds Atoll's metrics in one scrape, with their types and labels: "metric atoll_member_link_up".
// The value of a label counts if it is in backquotes in promised, on a line that names the metric.
func (s Surface) AddMetrics(scrape, promised string) error {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(scrape))
	if err != nil {
		return err
	}
	for name, family := range families {
		if !strings.HasPrefix(name, "atoll_") {
			continue
		}
		item := s.add("metric " + name)
		item.offer("the type %s", family.GetType())
		mentions := linesWith(promised, "`"+name+"`")
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				item.offer("the label %s", label.GetName())
				if strings.Contains(mentions, "`"+label.GetValue()+"`") {
					item.offer("the series %s=%s", label.GetName(), label.GetValue())
				}
			}
		}
	}
	return nil
}

func linesWith(text, part string) string {
	var found strings.Builder
	for line := range strings.Lines(text) {
		if strings.Contains(line, part) {
			found.WriteString(line)
		}
	}
	return found.String()
}
