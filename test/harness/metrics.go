package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"atoll.dev/atoll/internal/sandbox"
)

// Scrape returns the metrics of a process.
func Scrape(ctx context.Context, p *sandbox.Process) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.MetricsURL, http.NoBody)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// Metric returns one series, named as it is printed: `atoll_leader_members{state="Ready"}`.
func Metric(ctx context.Context, p *sandbox.Process, series string) (float64, error) {
	page, err := Scrape(ctx, p)
	if match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`).FindSubmatch(page); match != nil {
		return strconv.ParseFloat(string(match[1]), 64)
	}
	return 0, errors.Join(err, fmt.Errorf("%s has no %s", p.Name(), series))
}

// Cited returns the metrics with a prefix that the alerts, the dashboard or the manual name. root is the checkout.
func Cited(root, prefix string) (names []string, _ error) {
	paths := []string{"config/monitoring/alerts.yaml", "config/monitoring/dashboard.json", "docs/monitoring.md"}
	for _, path := range paths {
		text, err := os.ReadFile(filepath.Join(root, path))
		if err != nil {
			return nil, err
		}
		names = append(names, regexp.MustCompile(prefix+`\w+`).FindAllString(string(text), -1)...)
	}
	return names, nil
}
