package heal

import (
	"context"
	"fmt"

	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/internal/remedy"
	"github.com/usersync/usersync/sinks/elastic"
)

// CheckPlausible refuses a source that looks like the wrong one, before the
// index is made to agree with it: it is empty, or it has far fewer rows than the index has documents.
func CheckPlausible(ctx context.Context, source *identity.Users, index *elastic.Sink) error {
	const fewDocuments = 1000 // below this, a half can be a normal day's change
	documents, err := index.Count(ctx)
	if err != nil || documents == 0 {
		return err
	}
	rows, err := source.Count(ctx)
	if err != nil || rows > 0 && (documents < fewDocuments || rows >= documents/2) {
		return err
	}
	return remedy.With(fmt.Errorf("the source has %d users and the index %d documents, most of which would be removed", rows, documents),
		"check USERSYNC_IDENTITY_DSN and USERSYNC_IDENTITY_USERS_TABLE, and add --allow-shrink if they are right")
}

// CheckShrink refuses to replace the serving index with one of so many documents, if that rests on a source that healing would not follow.
func CheckShrink(ctx context.Context, source *identity.Users, index *elastic.Sink, documents int64) error {
	serving, err := index.Count(ctx)
	if err != nil || serving <= documents {
		return err
	}
	reason, err := refusal(ctx, source, int(serving-documents), documents)
	if err != nil || reason == "" {
		return err
	}
	return remedy.With(fmt.Errorf("the new index would drop %d documents, and %s", serving-documents, reason),
		"check USERSYNC_IDENTITY_DSN and USERSYNC_IDENTITY_USERS_TABLE, and add --allow-shrink if they are right")
}
