package main

import (
	"log/slog"

	"github.com/usersync/usersync/sinks/elastic"
)

type rebuildCmd struct{}

func indexChores(*elastic.Sink, *slog.Logger) []job { return nil }
