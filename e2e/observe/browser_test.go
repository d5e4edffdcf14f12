//go:build ostools

package observe

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
)

var screenshots = flag.String("screenshots", "", "directory to save the page's screenshots in")

// browser is a headless Chromium. It resolves no host but loopback.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// openPage fails the test at its end if the page threw, or broke its content policy.
func openPage(t *testing.T, url string) *browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	require.NoError(t, err, "install Chromium: apt-get install chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(rig.Patience))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{t, ctx}

	console, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for message, err := range console {
			if err != nil {
				return
			}
			if message.Source != "network" && (message.IsException() || message.Type == "error") {
				t.Errorf("the page's console: %v", message)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); <-read })
	b.do(chromedp.EmulateViewport(1200, 800), chromedp.Navigate(url))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	require.NoError(b.t, err)
	return value
}

// textOf is an expression for what the elements of a selector show, with single spaces.
func textOf(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText).join(" ").replace(/\s+/g, " ").trim()`, selector)
}

// await waits until the selector's text matches the regular expression.
func (b *browser) await(selector, pattern string) {
	b.t.Helper()
	require.EventuallyWithT(b.t, func(c *assert.CollectT) {
		text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](textOf(selector)))
		require.NoError(c, err)
		require.Regexp(c, pattern, text)
	}, rig.Patience, 200*time.Millisecond, selector)
}

func (b *browser) lookUp(text string) {
	b.t.Helper()
	b.do(chromedp.SetValue("#user-id", text), chromedp.Click("#lookup button"))
}

func (b *browser) screenshot(name string) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	require.NoError(b.t, err)
	require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), image, 0o600))
}
