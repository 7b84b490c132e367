"""Each line is a fact, then a memory."""

import pytest

from memoryadmin.findings.meaning import files
from memoryadmin.provenance import embeddings
from memoryadmin.suites.matching import Background, states

SAME = """
Lives in Porto > The user resides in Porto.
Lives in Porto > Ann moved to Porto last month
Lives in Porto > Moved from Lisbon to Porto
Lives in Porto > Moved to Porto from Lisbon
Lives in Porto > Has lived in Porto since 2019
Lives in Porto > Has a daughter and lives in Porto
Lives in Porto > No longer lives in Lisbon, and is based in Porto
Lives in Porto > town: porto
Ann lives in São Paulo > User lives in Sao Paulo
Is allergic to peanuts > Has a peanut allergy
Has a peanut allergy > User is allergic to peanuts and shellfish
Is allergic to shellfish > User is allergic to peanuts and shellfish
Has two cats > Owns 2 cats
Has one cat > Has a cat
Has 2 dogs > Has 3 cats and 2 dogs
Prefers email > Wants to be contacted by e-mail
Prefers to be contacted by email > Prefers email, not phone
Prefers email > Preferred contact method is email
Prefers tea over coffee > Likes tea rather than coffee
Does not like coffee > Hates coffee
Doesn't smoke > Is a non-smoker
Does not eat pork > Never eats beef, lamb or pork
Takes coffee without sugar > Takes no sugar in coffee
Works as a nurse > Is a nurse
Is a nurse > The customer works as a nurse at a clinic
Works at Acme > Is employed by Acme as an engineer
Has a dog called Rex > User's dog is named Rex
Has a dog called Rex > Loves walking her dog Rex
Is vegetarian > Follows a vegetarian diet
Budget is €1,200 > Has a budget of 1200 euros
Is 34 years old > Age: thirty-four
Birthday is 3 March > Was born on March 3rd
The appointment is at 3pm on Monday > Has an appointment on Monday at 15:00
Sister lives in Faro > Has a sister who lives in Faro
Wears size M > Shirt size is M
Prefers short answers > Likes concise responses
Likes hiking > Enjoys going on hikes
Wants to learn Korean > Plans to study Korean
Used to work at Acme > Previously worked for Acme
Parcels go to the Harbour Street locker > Packages should go to the locker on Harbour Street
Email is ann@example.com > Can be reached by email at Ann@example.com
Is vegetarian | Does not eat meat > Doesn't eat meat
Does not want marketing emails > Opted out of marketing emails
Goes to the gym twice a week > Visits the gym two times per week
Studies biology at Oxford > Is a biology student at Oxford
Manages a team of 8 > Leads a team of eight people
Vive en Madrid > El usuario vive en Madrid
喜欢喝茶 > 用户喜欢喝茶
"""
SAME_BY_MEANING = """
Is training for the Berlin marathon > Is preparing for the Berlin marathon
Plays the guitar > Is a guitarist
Owns a sofa > Has a couch
Travels by plane > Travels by airplane
"""
DIFFERENT = """
Lives in Porto > Does not live in Porto
Lives in Porto > No longer lives in Porto
Lives in Porto > Used to live in Porto
Lives in Porto > Wants to live in Porto
Lives in Porto > Moved from Porto to Lisbon
Lives in Porto > Lives in Lisbon
Lives in Porto > Works in Porto
Lives in Porto > Visited Porto
Lives in Porto > Lives in Faro and works in Porto
Lives in Porto > User's sister lives in Porto
Lives in Porto > Sister is a nurse and lives in Porto
lives in porto > lives in lisbon
Lives in Austria > Lives in Australia
Is from Porto > Lives in Porto
Ann lives in Porto > Bob lives in Porto
Son is called Daniel > Son is called Daniele
Son is called Sam > Daughter is called Sam
Is allergic to peanuts > Is not allergic to peanuts
Is allergic to peanuts > Has no peanut allergy
Is allergic to peanuts > Likes peanuts
Is allergic to peanuts > Is allergic to walnuts
Is allergic to peanuts and shellfish > Is allergic to peanuts
Is allergic to chicken > Her dog is allergic to chicken
Has two cats > Has three cats
Has 2 cats > Has 3 cats and 2 dogs
Has one cat > Has two cats
Has a dog > Has a cat
Has a dog > Is afraid of dogs
Has a dog > Wants a dog
Likes tea > Likes coffee
Likes coffee > Dislikes coffee
Likes coffee > Likes tea and hates coffee
Does not like coffee > Likes coffee
Prefers tea to coffee > Prefers coffee to tea
Prefers email, not phone > Prefers phone, not email
Prefers email > Email is not wanted
Eats gluten > Eats gluten-free
Prefers morning deliveries > Prefers evening deliveries
Plays the violin > Plays the cello
Is vegetarian > Is vegan
Is happy with the tent > Is unhappy with the tent
Works at Acme > Shops at Acme
Budget is €1,200 > Budget is $1,200
Budget is 1200 > Budget is 12,000
Budget is 500 > Has 500 stamps
The call is at 9am > The call is at 9pm
The call is on Monday > The call is on Tuesday
Wears size M > Wears size S
Order number is GW100 > Order number is GW101
Email is ann@example.com > Email is anne@example.com
Flies from Rome to Oslo > Flies from Oslo to Rome
Is selling a house in Porto > Is buying a house in Porto
Cancelled the gym membership > Renewed the gym membership
Runs every morning > Rarely runs in the morning
Favourite colour is green > Least favourite colour is green
Is on the Team plan > Cancelled the Team plan
Is a teacher > Is married to a teacher
Is a lawyer > Needs a lawyer
Does not eat gluten > Does not mind eating gluten
Vive en Madrid > No vive en Madrid
喜欢喝茶 > 不喜欢喝茶
"""


def misjudged(lines, expected):
    pairs = (line.split(" > ") for line in lines.strip().splitlines())
    return [
        (fact, memory) for fact, memory in pairs if states(memory, fact, Background()) != expected
    ]


def test_a_rewording_states_the_fact(with_and_without_model):
    assert misjudged(SAME, True) == []


def test_a_negation_or_another_detail_does_not(with_and_without_model):
    assert misjudged(DIFFERENT, False) == []


@pytest.mark.skipif(not embeddings.is_present(), reason="It needs the sentence model.")
def test_the_model_knows_more_rewordings():
    assert misjudged(SAME_BY_MEANING, True) == []


@pytest.mark.skipif(not files.is_present(), reason="It needs the pair model.")
def test_the_pair_model_settles_what_similarity_cannot():
    assert states("Is putting money aside to buy a house", "Is saving for a house", Background())
    assert not states("Closed the savings account", "Started a savings account", Background())
    assert not states(
        "Sister is putting money aside for a house", "Is saving for a house", Background()
    )


def test_the_conversation_shows_which_name_is_the_users():
    said = Background.of(["Hi, I'm Ann. My brother Bob lives in Porto, and so do I."])
    assert states("Ann lives in Porto", "Lives in Porto", said)
    assert not states("Bob lives in Porto", "Lives in Porto", said)
    assert not states("Lives in Porto", "Bob lives in Porto", said)
