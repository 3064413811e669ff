package kernel

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"atoll.dev/atoll/internal/textfile"
)

func (k *Kernel) keyFile() string { return filepath.Join(k.StateDir, "wireguard.key") }

// privateKey makes one if the file is missing or damaged. Peers learn of it as of a failover.
func (k *Kernel) privateKey() (wgtypes.Key, error) {
	text, err := textfile.ReadFile(k.keyFile(), textfile.MaxToken)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, textfile.ErrTooLarge) {
		return wgtypes.Key{}, err
	}
	if key, err := wgtypes.ParseKey(strings.TrimSpace(text)); err == nil {
		return key, nil
	}
	key, keyErr := wgtypes.GeneratePrivateKey()
	if err := errors.Join(keyErr, os.MkdirAll(k.StateDir, 0o700)); err != nil {
		return key, err
	}
	return key, os.WriteFile(k.keyFile(), []byte(key.String()+"\n"), 0o600)
}

// PublicKey returns the Node's WireGuard key. The private one never leaves this package.
func (k *Kernel) PublicKey() (string, error) {
	key, err := k.privateKey()
	if err != nil {
		return "", err
	}
	return key.PublicKey().String(), nil
}
