package ctl

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// replaceFile is for --output-file. It makes sure that it can write before it asks for the text, which may have
// effects. It renames a temporary file, so that an existing one is never half written, and gets the mode 0600 too.
func replaceFile(path string, text func() ([]byte, error)) error {
	info, err := os.Lstat(path)
	if irregular := err == nil && !info.Mode().IsRegular(); irregular || path == "" || path == "-" {
		return errors.New("--output-file must name a regular file")
	}
	out, err := os.CreateTemp(filepath.Dir(path), ".atollctl-")
	if err != nil {
		return fmt.Errorf("cannot write %s (%w): give another --output-file", path, errors.Unwrap(err))
	}
	defer os.Remove(out.Name())
	defer out.Close()

	content, err := text()
	if err != nil {
		return err
	}
	_, err = out.Write(content)
	if err := errors.Join(err, out.Close()); err != nil {
		return err
	}
	return os.Rename(out.Name(), path)
}
