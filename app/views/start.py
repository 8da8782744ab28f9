"""The story in one screen."""

from ui.panels import story, story_values
from ui.shell import data

story.draw(story_values.of(data.pair()))
