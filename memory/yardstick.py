"""Sentences on unrelated things, by which a query's closeness to any text is judged.

One model puts unrelated texts at a cosine of 0.05, and another at 0.75. How near a query is to these says where
"unrelated" lies for that model and that query, even for a user who has written only one message.
"""

SENTENCES = (
    "The ferry was late again, so we waited on the pier.",
    "Could you rewrite this paragraph in a plainer style?",
    "A glacier moves a few centimetres in a day.",
    "My neighbour keeps three beehives behind the shed.",
    "The function returns an empty list when the file is missing.",
    "Interest on the loan is added at the end of each quarter.",
    "She has played the cello since she was nine.",
    "Simmer the lentils until they are soft, and then add salt.",
    "The goalkeeper was sent off just before half-time.",
    "What is the difference between a virus and a bacterium?",
    "The treaty was signed after two years of talks.",
    "Thanks, that is all for now.",
    "Tenants must give a month's notice in writing.",
    "I cannot decide which colour to paint the hallway.",
    "The sum of the angles of a triangle is always the same.",
    "Our printer jams whenever the paper is damp.",
    "He felt nervous before the interview, but it went well.",
    "Prune the roses in late winter, before the buds open.",
    "The novel is told by a narrator who cannot be trusted.",
    "Turn left at the station, and the museum is on your right.",
    "Owls hunt mostly by ear.",
    "Here are the three points that the committee agreed on.",
    "The battery drains faster in cold weather.",
    "Wool shrinks if it is washed too hot.",
    "تأخر موعد الطبيب إلى الأسبوع القادم.",
    "يزرع الفلاحون القمح في أول الشتاء.",
    "Le marché ferme à midi le dimanche.",
    "Mi hermano colecciona sellos antiguos.",
    "Die Brücke wird seit Monaten repariert.",
    "Вчера весь день шёл снег.",
    "这家工厂生产玻璃瓶。",
    "बच्चे छत पर पतंग उड़ा रहे हैं।",
)
