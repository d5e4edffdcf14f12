package admin

import (
	"net/http"
	"strings"

	"github.com/usersync/usersync/internal/explain"
)

func (s *site) serveUser(w http.ResponseWriter, r *http.Request) {
	user, err := explain.ParseUser(r.FormValue("id"))
	if err != nil {
		http.Error(w, strings.ToUpper(err.Error()[:1])+err.Error()[1:]+".", http.StatusBadRequest)
		return
	}
	reports := s.Explainer.Explain(r.Context(), user)
	for i := range reports {
		reports[i].HideMasked()
	}
	writeJSON(w, http.StatusOK, reports)
}
