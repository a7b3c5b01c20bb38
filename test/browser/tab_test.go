//go:build browser

package browser

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the page, in light and dark and at phone width")

// tab is the page in a browser of its own. The test fails if a script throws, breaks the
// page's policy, or asks anything of another origin.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func open(t *testing.T, address string, options ...chromedp.ExecAllocatorOption) tab {
	target, err := url.Parse(address)
	require.NoError(t, err)
	options = slices.Concat(chromedp.DefaultExecAllocatorOptions[:], options, []chromedp.ExecAllocatorOption{
		chromedp.DisableGPU, chromedp.WindowSize(1280, 900), chromedp.StartTimeout(harness.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE "+target.Hostname()),
	})
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)

	var mu sync.Mutex
	var faults []string
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		mu.Lock()
		defer mu.Unlock()
		require.Empty(t, faults)
	})
	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, fmt.Sprintf("%s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
		case *log.EventEntryAdded:
			if e.Entry.Source == "security" {
				faults = append(faults, e.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			if asked, err := url.Parse(e.Request.URL); err != nil || asked.Host != target.Host {
				faults = append(faults, "a request for "+e.Request.URL)
			}
		}
	}))
	b := tab{t, ctx}
	b.do(chromedp.Navigate(address))
	return b
}

// openAs logs in to a secure node, and trusts its certificate alone.
func openAs(t *testing.T, c *harness.Cluster, n *harness.Node, user, password string) tab {
	conn, err := tls.Dial("tcp", n.Addr("http"), c.Credentials.TLS)
	require.NoError(t, err)
	defer conn.Close()
	key := sha256.Sum256(conn.ConnectionState().PeerCertificates[0].RawSubjectPublicKeyInfo)
	address := url.URL{Scheme: "https", User: url.UserPassword(user, password), Host: n.Addr("http"), Path: "/ui"}
	return open(t, address.String(), chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:])))
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

func evaluate[T any](b tab, format string, args ...any) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	require.NoError(b.t, err)
	return result
}

// text has a space wherever the reader sees a gap.
func (b tab) text(selector string) string {
	b.t.Helper()
	return strings.Join(strings.Fields(evaluate[string](b, `document.querySelector(%q)?.innerText ?? ""`, selector)), " ")
}

func (b tab) count(selector string) int {
	b.t.Helper()
	return evaluate[int](b, `document.querySelectorAll(%q).length`, selector)
}

// await waits until an element's text matches. It runs meanwhile before each look.
func (b tab) await(selector, pattern string, meanwhile ...func()) {
	b.t.Helper()
	want := regexp.MustCompile(pattern)
	require.NoError(b.t, harness.Await(func() error {
		for _, do := range meanwhile {
			do()
		}
		if text := b.text(selector); !want.MatchString(text) {
			return fmt.Errorf("%s shows %q, which does not match %s", selector, text, pattern)
		}
		return nil
	}))
}

// enter replaces the text of an input, key by key.
func (b tab) enter(selector, text string) {
	b.t.Helper()
	evaluate[string](b, `document.querySelector(%q).value = ""`, selector)
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

func (b tab) lookUp(bucket, key string) {
	b.t.Helper()
	b.enter("#bucket", bucket)
	b.enter("#key", key+"\r")
}

// look checks that the page fits a desktop and a phone, and that the dark scheme is dark.
func (b tab) look(name string) {
	b.t.Helper()
	for _, view := range []struct {
		name, scheme string
		width        int64
	}{{"phone", "light", 375}, {"dark", "dark", 1280}, {"light", "light", 1280}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}},
		})
		require.NoError(b.t, err)
		b.do(chromedp.EmulateViewport(view.width, 900))
		require.NoError(b.t, harness.Await(func() error {
			if width := evaluate[int64](b, `innerWidth`); width != view.width {
				return fmt.Errorf("the window is %d wide, not %d", width, view.width)
			}
			return nil
		}))
		require.LessOrEqual(b.t, evaluate[int64](b, `document.documentElement.scrollWidth`), view.width, view.name)
		red := evaluate[int](b, `parseInt(getComputedStyle(document.body).backgroundColor.slice(4))`)
		require.Equal(b.t, view.scheme == "dark", red < 128)
		if *screenshots != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			require.NoError(b.t, err)
			require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+view.name+".png"), picture, 0o644))
		}
	}
}
