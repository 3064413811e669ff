package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"

	"atoll.dev/atoll/internal/sandbox"
)

// Metric returns one series of a process, named as it is printed: `atoll_members{state="Ready"}`.
func Metric(ctx context.Context, p *sandbox.Process, series string) (float64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.MetricsURL, http.NoBody)
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`).FindSubmatch(page); match != nil {
		return strconv.ParseFloat(string(match[1]), 64)
	}
	return 0, errors.Join(err, fmt.Errorf("%s has no %s", p.Name(), series))
}
