// Package setup writes the files from which a secured cluster starts.
package setup

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"dynring/cmd/internal/textfile"
)

// CAFile is what clients need in order to trust the nodes.
const CAFile = "ca.pem"

const (
	caKeyFile        = "ca-key.pem"
	secretFile       = "secret"
	secondSecretFile = "second-secret"
	passwordFile     = "admin-password"
	joinFile         = "join"
	settingsFile     = "dynd.yaml"
	certFile         = "cert.pem"
	keyFile          = "key.pem"
	nodesFolder      = "nodes"
)

// Options says what to write.
type Options struct {
	Dir                string
	Hosts              []Host
	ConfigDir, DataDir string // on the hosts
}

// Result says what was written.
type Result struct {
	Nodes   []Node    `json:"nodes"`
	Join    []string  `json:"join"`
	Expires time.Time `json:"expires"`
}

// Node is a host, and the folder with its files.
type Node struct {
	Host   string `json:"host"`
	Folder string `json:"folder"`
}

// Write fills in what the cluster's folder lacks, and gives each host a copy of what it shares
// and a new certificate.
func Write(o Options) (Result, error) {
	if !path.IsAbs(o.ConfigDir) || !path.IsAbs(o.DataDir) {
		return Result{}, errors.New("--config-dir and --data-dir are folders on the hosts, and must start with a slash")
	}
	if err := os.MkdirAll(o.Dir, 0o700); err != nil {
		return Result{}, err
	}
	shared, err := o.sharedFiles()
	if err != nil {
		return Result{}, err
	}
	authority, err := tls.X509KeyPair([]byte(shared[CAFile]), []byte(shared[caKeyFile]))
	if err != nil {
		return Result{}, fmt.Errorf("%s with %s in %s: %w", CAFile, caKeyFile, o.Dir, err)
	}
	result := Result{Join: strings.Fields(shared[joinFile]), Expires: time.Now().Add(hostLife).UTC().Truncate(time.Second)}
	if result.Expires.After(authority.Leaf.NotAfter) {
		result.Expires = authority.Leaf.NotAfter
	}
	for _, host := range o.Hosts {
		folder := filepath.Join(o.Dir, nodesFolder, host.Name)
		files, err := o.certificateFiles(folder, &authority, host, result.Expires)
		if err != nil {
			return result, fmt.Errorf("the certificate of %s: %w", host.Name, err)
		}
		for _, name := range []string{CAFile, secretFile, secondSecretFile, passwordFile} {
			files[name] = shared[name]
		}
		if !exists(filepath.Join(folder, settingsFile)) {
			if files[settingsFile], err = o.settings(host, result.Join); err != nil {
				return result, err
			}
		}
		if err := writeAll(folder, files); err != nil {
			return result, err
		}
		result.Nodes = append(result.Nodes, Node{host.Name, folder})
	}
	return result, nil
}

// certificateFiles returns a new certificate and key, with the old one's names unless the host
// has aliases. If the old one is of another authority it returns none, so that it stays.
func (o Options) certificateFiles(folder string, authority *tls.Certificate, host Host, expires time.Time) (map[string]string, error) {
	names := append([]string{host.Name, "localhost", "127.0.0.1"}, host.Aliases...)
	if file := filepath.Join(folder, certFile); exists(file) {
		text, err := textfile.Value(file)
		if err != nil {
			return nil, err
		}
		old, err := parseCertificate(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; delete it to get a new one", file, err)
		}
		if foreign := old.CheckSignatureFrom(authority.Leaf) != nil; foreign {
			return map[string]string{}, nil
		}
		if len(host.Aliases) == 0 {
			names = namesOf(old)
		}
	}
	issued, err := issue(authority, names, expires)
	return map[string]string{certFile: string(issued.certificate), keyFile: string(issued.key)}, err
}

// sharedFiles returns the files of the whole cluster. They are made only in a folder that has
// none, since hosts may be running with one that has gone missing.
func (o Options) sharedFiles() (map[string]string, error) {
	files, err := o.newSharedFiles()
	if err != nil {
		return nil, err
	}
	used := exists(filepath.Join(o.Dir, nodesFolder))
	for name := range files {
		used = used || exists(filepath.Join(o.Dir, name))
	}
	if !used {
		if holdsOtherFiles(o.Dir) {
			return nil, fmt.Errorf("%s holds other files, among which secrets could be shared by mistake; name a new or empty folder", o.Dir)
		}
		return files, writeAll(o.Dir, files)
	}
	for name := range files {
		if files[name], err = textfile.Value(filepath.Join(o.Dir, name)); err != nil {
			return nil, fmt.Errorf("%s holds part of a cluster's files, and nothing was written: %w; put that file back, or for a new cluster name a new folder", o.Dir, err)
		}
	}
	return files, nil
}

func (o Options) newSharedFiles() (map[string]string, error) {
	var join []string
	for _, host := range o.Hosts {
		join = append(join, host.Name)
	}
	authority, err := newAuthority()
	secret := rand.Text() + rand.Text()
	return map[string]string{
		CAFile: string(authority.certificate), caKeyFile: string(authority.key), joinFile: strings.Join(join, "\n"),
		secretFile: secret, secondSecretFile: secret, passwordFile: rand.Text(),
	}, err
}

func (o Options) settings(host Host, join []string) (string, error) {
	at := func(name string) string { return path.Join(o.ConfigDir, name) }
	settings := map[string]any{
		"name": host.Name, "listen": "0.0.0.0", "advertise": host.Name, "join": join, "data-dir": o.DataDir,
		"secret-file": at(secretFile), "second-secret-file": at(secondSecretFile), "admin-password-file": at(passwordFile),
		"tls-cert": at(certFile), "tls-key": at(keyFile),
	}
	if strings.Contains(host.Name, ":") {
		settings["listen"] = "::"
	}
	if host.Zone != "" {
		settings["zone"] = host.Zone
	}
	text, err := yaml.Marshal(settings)
	return string(text), err
}

// holdsOtherFiles passes over what a system puts in a new folder or disk by itself.
func holdsOtherFiles(dir string) bool {
	entries, _ := os.ReadDir(dir) // writing to it will give the error
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != ".DS_Store" && e.Name() != "lost+found" })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// writeAll makes files that only their owner can read.
func writeAll(folder string, files map[string]string) error {
	err := os.MkdirAll(folder, 0o700)
	for name, text := range files {
		if err == nil {
			err = os.WriteFile(filepath.Join(folder, name), []byte(strings.TrimSpace(text)+"\n"), 0o600)
		}
	}
	return err
}
