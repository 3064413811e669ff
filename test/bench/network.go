package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"atoll.dev/atoll/test/figures"
)

// measureNetwork runs the lab's specs that have figures for the table.
func measureNetwork(ctx context.Context) error {
	fmt.Println("\nThe network, in the lab")
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		fmt.Println("  left out: the lab needs Linux, and root")
		return nil
	}
	dir, err := os.MkdirTemp("", "atoll-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	rows := filepath.Join(dir, "rows.json")

	lab := exec.CommandContext(ctx, "make", "--no-print-directory", "e2e",
		"ARGS=-ginkgo.label-filter=figures -figures "+rows)
	lab.Stdout, lab.Stderr = os.Stdout, os.Stderr
	lab.Cancel = func() error { return lab.Process.Signal(syscall.SIGINT) } // The lab must clean up.
	if err := lab.Run(); err != nil {
		return err
	}
	return readRows(rows)
}

func readRows(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); decoder.More(); {
		var row figures.Row
		if err := decoder.Decode(&row); err != nil {
			return err
		}
		record(row)
	}
	return nil
}
