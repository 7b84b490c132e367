from django.urls import URLPattern, path

from memoryadmin.replays import api as routes
from memoryadmin.replays import views

pages: list[URLPattern] = [
    path("language-model", views.language_model, name="language-model"),
    path("language-model/test", views.test, name="test-language-model"),
    path("language-model/remove", views.remove, name="remove-language-model"),
    path("decisions/<uuid:uid>/replays", views.replays, name="replays"),
    path("findings/<uuid:uid>/opinion", views.finding_opinion, name="finding-opinion"),
    path("review/<uuid:uid>/opinion", views.promotion_opinion, name="promotion-opinion"),
]
api: list[URLPattern] = [
    path("language-model", routes.LanguageModel.as_view()),
    path("language-model/test", routes.LanguageModelTest.as_view()),
    path("decisions/<uuid:uid>/replays", routes.Replays.as_view()),
    path("findings/<uuid:uid>/opinions", routes.FindingOpinion.as_view()),
    path("promotions/<uuid:uid>/opinions", routes.PromotionOpinion.as_view()),
]
